// Package connect finds the cluster that a command talks to.
package connect

import (
	"context"
	"errors"
	"flag"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// ErrNoCluster is the answer to every request when no cluster is configured.
var ErrNoCluster = errors.New(`no cluster is configured; start one with "slipway up", or set KUBECONFIG`)

// Factory gives root kubectl's flags, and returns the source of clients that they configure.
func Factory(root *cobra.Command, streams genericiooptions.IOStreams) cmdutil.Factory {
	fallBackOnEmbedded()
	teachKubectlOurKinds()
	hushDiscovery()
	warnings := rest.NewWarningWriter(streams.ErrOut, rest.WarningWriterOptions{Deduplicate: true, Color: printers.AllowsColorOutput(streams.ErrOut)})

	flags := genericclioptions.NewConfigFlags(true).WithDiscoveryBurst(300).WithDiscoveryQPS(50).WithWarningPrinter(streams)
	flags.WithWrapConfigFn(func(config *rest.Config) *rest.Config {
		config.QPS, config.WarningHandler = -1, warnings
		// client-go would try localhost:8080, and blame that address.
		if raw, err := flags.ToRawKubeConfigLoader().RawConfig(); err == nil && len(raw.Clusters) == 0 &&
			*flags.APIServer == "" && config.Host == clientcmd.ClusterDefaults.Server {
			config.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, ErrNoCluster }
		}
		return config
	})
	flags.AddFlags(root.PersistentFlags())
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	root.PersistentFlags().AddGoFlag(logging.Lookup("v"))

	factory := cmdutil.NewFactory(cmdutil.NewMatchVersionFlags(flags))
	completeFlags(root, factory)
	return factory
}

// fallBackOnEmbedded puts the embedded cluster's kubeconfig in the place of a
// ~/.kube/config that names no cluster. --kubeconfig and $KUBECONFIG still come first.
func fallBackOnEmbedded() {
	own, err := clientcmd.LoadFromFile(clientcmd.RecommendedHomeFile)
	if err == nil && len(own.Clusters) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
		return
	}
	dir, err := datadir.Resolve("")
	if err != nil {
		return
	}
	if _, err := os.Stat(dir.Kubeconfig()); err == nil {
		clientcmd.RecommendedHomeFile = dir.Kubeconfig()
	}
}

// hushDiscovery drops client-go's five log lines about a server that does not answer. The command's error says the same.
func hushDiscovery() {
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = []utilruntime.ErrorHandler{func(ctx context.Context, err error, message string, details ...any) {
		if strings.Contains(message, "current server API group list") && !klog.V(1).Enabled() {
			return
		}
		for _, handle := range handlers {
			handle(ctx, err, message, details...)
		}
	}}
}

func completeFlags(root *cobra.Command, factory cmdutil.Factory) {
	completion.SetFactoryForCompletion(factory)
	for name, list := range map[string]func(string) []string{
		"context":   completion.ListContextsInConfig,
		"cluster":   completion.ListClustersInConfig,
		"user":      completion.ListUsersInConfig,
		"namespace": func(prefix string) []string { return completion.CompGetResource(factory, "projects", prefix) },
	} {
		cmdutil.CheckErr(root.RegisterFlagCompletionFunc(name, func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return list(prefix), cobra.ShellCompDirectiveNoFileComp
		}))
	}
}
