// Package testcluster gives tests a real cluster, by running the programs in bin/.
package testcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/kube/scheme"
)

// Options choose a cluster. The zero value has the platform and no node.
type Options struct {
	// Bare leaves the platform out.
	Bare bool
	// Node runs pods. It needs root, so such tests are skipped under -short.
	Node bool
	// Args are further flags for `slipway up`.
	Args []string
	// Fill, if set, makes the data folder before the first start.
	Fill func(dir string) error
}

// Cluster is a running embedded cluster. It is offline, and can reach the host's loopback.
type Cluster struct {
	// Dir is its data folder.
	Dir string
	// Kubeconfig, Config and Client are the administrator's.
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	// Host is the name under which the platform reaches this machine's loopback.
	Host string
	// Greeting is what the last `slipway up` printed.
	Greeting string

	options Options
	busybox sync.Once
	// dismiss ends the watchdog.
	dismiss func()
}

var shared struct {
	sync.Mutex
	clusters []*Cluster
}

// Shared returns a function that gives all tests of a package one cluster,
// started at the first call and stopped by Main.
func Shared(options Options) func(testing.TB) *Cluster {
	once := sync.OnceValues(func() (*Cluster, error) {
		c, err := start(options)
		if err == nil {
			shared.Lock()
			defer shared.Unlock()
			shared.clusters = append(shared.clusters, c)
		}
		return c, err
	})
	return func(t testing.TB) *Cluster {
		t.Helper()
		if options.Node {
			NeedRoot(t)
		}
		c, err := once()
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
}

// Main runs a package's tests and then stops its shared clusters.
func Main(m *testing.M) int {
	code := m.Run()
	for _, c := range shared.clusters {
		if err := c.close(code != 0); err != nil {
			fmt.Println(err)
			code = 1
		}
	}
	return code
}

// Start gives one test a cluster of its own.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	if options.Node {
		NeedRoot(t)
	}
	c, err := start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.close(t.Failed()); err != nil {
			t.Error(err)
		}
	})
	return c
}

// NeedRoot skips the test under -short, and otherwise fails it without root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs root; `make test` runs it")
	}
	if os.Geteuid() != 0 {
		t.Fatal("this test needs root; run `make test`, or `make test-quick` to leave it out")
	}
}

func start(options Options) (*Cluster, error) {
	log.SetLogger(logr.Discard()) // Does nothing if the test has set one.
	scratch, err := os.MkdirTemp("", "slipway-test-")
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(scratch, "data")
	c := &Cluster{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), Host: "127.0.0.1", options: options}
	if options.Node {
		c.Host = "host.slipway.internal"
	}
	if c.dismiss, err = watchdog(dir); err != nil {
		return nil, err
	}
	if options.Fill != nil {
		err = options.Fill(dir)
	}
	if err == nil {
		err = c.up()
	}
	if err != nil {
		return nil, errors.Join(err, c.close(true))
	}
	return c, nil
}

// watchdog removes a cluster if this process ends without doing so, as it does at a timeout or a panic.
func watchdog(dir string) (dismiss func(), err error) {
	cmd := exec.Command("sh", "-c", `trap '' INT TERM HUP; read -r _; "$0" down --purge --data-dir "$1"`, Binary("slipway"), dir)
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() { _, _, _ = cmd.Process.Kill(), lifeline.Close(), cmd.Wait() }, cmd.Start()
}

func (c *Cluster) up() (err error) {
	args := append([]string{"up", "--detach", "--offline", "--host-loopback", "--free-ports",
		fmt.Sprint("--no-node=", !c.options.Node), fmt.Sprint("--bare=", c.options.Bare)}, c.options.Args...)
	if c.Greeting, err = c.Run(args...); err != nil {
		return err
	}
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme.All()})
	return err
}

// Up starts a stopped cluster again, and renews Config and Client.
func (c *Cluster) Up(t testing.TB) {
	t.Helper()
	if err := c.up(); err != nil {
		t.Fatal(err)
	}
}

// Run runs one of the slipway commands that take --data-dir.
func (c *Cluster) Run(args ...string) (string, error) {
	return Command{Program: Binary("slipway"), Args: append(args[:len(args):len(args)], "--data-dir", c.Dir)}.Run(context.Background())
}

// Status returns what `slipway status` says.
func (c *Cluster) Status(t testing.TB) control.Status {
	t.Helper()
	var status control.Status
	out, err := c.Run("status", "-o", "json")
	if exit, failed := errors.AsType[*exec.ExitError](err); !failed || exit.ExitCode() == 2 { // 2 is a cluster with problems.
		err = json.Unmarshal([]byte(out), &status)
	}
	if err != nil {
		t.Fatal(err)
	}
	return status
}

func (c *Cluster) close(showLog bool) error {
	if content, err := os.ReadFile(filepath.Join(c.Dir, "logs", "platform.log")); showLog && err == nil {
		lines := strings.SplitAfter(string(content), "\n")
		fmt.Print("The end of the platform's log:\n", strings.Join(lines[max(0, len(lines)-30):], ""))
	}
	defer c.dismiss()
	_, err := c.Run("down", "--purge")
	return errors.Join(err, os.RemoveAll(filepath.Dir(c.Dir)))
}
