//go:build linux

// Command slipway-engine holds the upstream programs of the embedded cluster
// in one file, so that they share their code on disk and in memory. The first
// argument names the program to run.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	_ "time/tzdata" // CronJob time zones must not depend on the host.

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	_ "k8s.io/component-base/metrics/prometheus/version"
	controllers "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	proxy "k8s.io/kubernetes/cmd/kube-proxy/app"
	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"
	kubelet "k8s.io/kubernetes/cmd/kubelet/app"

	_ "github.com/slipway-project/slipway/cmd/slipway-engine/internal/kubeversion"
	"github.com/slipway-project/slipway/internal/kube/memory"
)

var programs = map[string]func(){
	"etcd":                    func() { etcdmain.Main(os.Args) },
	"kube-apiserver":          func() { run(newAPIServer()) },
	"kube-controller-manager": func() { run(controllers.NewControllerManagerCommand()) },
	"kube-scheduler":          func() { run(scheduler.NewSchedulerCommand()) },
	"kube-proxy":              func() { run(proxy.NewProxyCommand()) },
	"kubelet":                 func() { run(kubelet.NewKubeletCommand(context.Background())) },
	"containerd":              runContainerd,
	"coredns":                 runCoreDNS,
	"save-etcd":               saveEtcd,
	"restore-etcd":            restoreEtcd,
	"import-images":           withContainerd(importImages),
	"list-images":             withContainerd(listImages),
	"export-images":           withContainerd(exportImages),
	"remove-image":            withContainerd(removeImage),
	"stop-containers":         withContainerd(stopContainers),
}

func main() {
	if len(os.Args) < 2 || programs[os.Args[1]] == nil {
		names := slices.Sorted(maps.Keys(programs))
		fmt.Fprintf(os.Stderr, "usage: slipway-engine %s [flags]\n`slipway up` runs these for you.\n", strings.Join(names, "|"))
		os.Exit(2)
	}
	os.Args = os.Args[1:]
	go memory.TrimWhenIdle(0)
	programs[os.Args[0]]()
}

func run(command *cobra.Command) {
	os.Exit(cli.Run(command))
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
}
