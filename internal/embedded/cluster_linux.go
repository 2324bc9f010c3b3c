package embedded

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/internal/embedded/process"
)

// cluster is the supervisor's state.
type cluster struct {
	Options
	observer Observer
	programs programs
	ports    *ports
	proxy    proxySettings
	// node is nil with NoNode.
	node       *node.Node
	admin      kubernetes.Interface
	components []*component

	started atomic.Bool
	purge   atomic.Bool
	stop    context.CancelFunc
	// stopped is closed once the cluster is down and stopErr is set.
	stopped chan struct{}
	stopErr error
}

// Run starts a cluster, and supervises it until ctx ends or it is told to stop.
// If it fails, it leaves nothing running.
func Run(ctx context.Context, o Options, observer Observer) error {
	c := &cluster{Options: o, observer: observer, stopped: make(chan struct{})}
	ctx, c.stop = context.WithCancel(ctx)
	defer c.stop()
	release, id, err := c.claim()
	if err != nil {
		return err
	}
	stopLog := logTo(c.Dir.Path("logs", "supervisor.log"))

	stopControl := func() {}
	if err = c.assemble(ctx, id); err == nil {
		var stop func()
		if stop, err = control.Serve(c.Dir, c); err == nil {
			stopControl = stop
			err = c.run(ctx)
		}
	}
	if err != nil {
		log.Print(err)
	}

	c.stopErr = c.shutDown()
	stopLog()
	if c.purge.Load() && c.stopErr == nil {
		c.stopErr = c.Dir.Purge()
	}
	release()
	close(c.stopped)
	stopControl()
	return errors.Join(err, c.stopErr)
}

// claim takes the data folder and the ports, and returns the cluster's id.
func (c *cluster) claim() (release func(), id string, err error) {
	if c.programs, err = preflight(c.Options); err != nil {
		return nil, "", err
	}
	_, absent := os.Stat(string(c.Dir))
	lock, err := c.Dir.Lock()
	if err != nil {
		return nil, "", err
	}
	if c.ports, err = openPorts(c.Options); err != nil {
		if absent != nil {
			_ = os.Remove(string(c.Dir))
		}
		return nil, "", errors.Join(err, lock.Close())
	}
	release = func() {
		c.ports.close()
		_ = lock.Close()
	}
	marker, err := c.Dir.Init()
	if err == nil {
		err = errors.Join(c.Dir.WriteJSON(portsFile, c.ports.numbers()), os.MkdirAll(c.Dir.Path("logs"), 0o700))
	}
	if err != nil {
		release()
		return nil, "", err
	}
	return release, marker.ID, nil
}

// logTo sends the supervisor's own log, and that of its libraries, to a file.
func logTo(path string) (stop func()) {
	file := process.NewLog(path)
	log.SetOutput(file)
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log.Writer())))
	klog.SetLogger(logger)
	ctrllog.SetLogger(logger)
	return func() { _ = file.Close() }
}

// assemble makes all that the components need, and lists them.
func (c *cluster) assemble(ctx context.Context, id string) (err error) {
	if !c.Offline {
		c.proxy = translateProxy(httpproxy.FromEnvironment())
	}
	if err := errors.Join(c.writeCredentials(), c.writeLoginConfig()); err != nil {
		return err
	}
	if !c.NoNode {
		if err := c.startNode(ctx, id); err != nil {
			return err
		}
	}
	if c.admin, err = kubernetes.NewForConfig(c.restConfig(adminID)); err != nil {
		return err
	}
	c.ports.publish(c.dial)
	c.components = c.plan()
	return nil
}

// plan lists the components, each after those that it needs.
func (c *cluster) plan() []*component {
	etcd := c.etcd()
	apiserver := c.apiserver(etcd)
	parts := []*component{etcd, apiserver}
	controllers := c.controllers(apiserver)
	if !c.Bare {
		parts = append(parts, c.platform())
		// The garbage collector and quota look for new APIs only every 30 s, so they
		// start after the platform's are served.
		controllers.gate = c.probePlatform("discovery")
	}
	parts = append(parts, controllers)
	if !c.NoNode {
		parts = append(parts, c.nodeComponents(apiserver)...)
	}
	return parts
}

func (c *cluster) run(ctx context.Context) error {
	if err := c.startComponents(ctx); err != nil {
		if ctx.Err() != nil {
			return errors.New("stopped before the cluster was ready")
		}
		if full := c.Dir.CheckSpace(); full != nil {
			return full
		}
		return err
	}
	if err := c.makeFirstAccount(ctx); err != nil {
		return err
	}
	c.started.Store(true)
	status, _ := c.Status(ctx)
	c.observer.Ready(status)

	renewal := time.NewTicker(min(time.Hour, c.CertificateLifetime/20))
	defer renewal.Stop()
	var nodeEnded <-chan struct{}
	if c.node != nil {
		nodeEnded = c.node.Ended()
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-nodeEnded:
			return errors.New("the node's first process was killed, and everything in the node with it; run `slipway up` again")
		case <-renewal.C:
			if err := c.renewCertificates(ctx); err != nil {
				log.Printf("renewing certificates: %v", err)
			}
		}
	}
}

func (c *cluster) shutDown() error {
	c.stop()
	gently := !c.purge.Load()
	if gently && c.node != nil && c.started.Load() {
		c.stopPods()
	}
	c.stopChildren(gently)
	if c.node != nil {
		c.node.Stop()
	}
	return removeCgroup(c.Dir)
}

// Status implements control.Supervisor.
func (c *cluster) Status(ctx context.Context) (control.Status, error) {
	status := control.Status{
		PID:        os.Getpid(),
		Kubeconfig: c.Dir.Kubeconfig(),
		API:        "https://" + c.ports.published(apiPort),
		Console:    c.consoleURL(),
		Registry:   c.ports.published(registryPort),
		Router:     c.ports.published(routerPort),
		RouterTLS:  c.ports.published(routerTLSPort),
		Ready:      c.started.Load(),
		Components: make([]control.Component, len(c.components)),
	}
	var probes sync.WaitGroup
	for i, part := range c.components {
		probes.Go(func() { status.Components[i] = part.status(ctx) })
	}
	probes.Wait()
	for _, part := range status.Components {
		status.Ready = status.Ready && part.Healthy
	}
	return status, nil
}

// Down implements control.Supervisor.
func (c *cluster) Down(ctx context.Context, purge bool) (int, error) {
	if purge {
		c.purge.Store(true)
	}
	c.stop()
	select {
	case <-c.stopped:
		return os.Getpid(), c.stopErr
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// path returns a path in the data folder, as components see it.
func (c *cluster) path(elements ...string) string {
	if c.NoNode {
		return c.Dir.Path(elements...)
	}
	return filepath.Join(append([]string{node.DataDir}, elements...)...)
}

// program returns the path of one of our programs, as components see it.
func (c *cluster) program(onHost string) string {
	if c.NoNode {
		return onHost
	}
	return filepath.Join(node.BinDir, filepath.Base(onHost))
}

func (c *cluster) engine(name string, args ...string) []string {
	return append([]string{c.program(c.programs.engine), name}, args...)
}

// environment is that of every child. It holds little of the caller's, so that
// a stray KUBECONFIG or ETCD_ variable changes nothing.
func (c *cluster) environment() []string {
	return []string{"PATH=" + node.BinDir + ":" + c.programs.path, "HOME=" + c.path("home")}
}

func (c *cluster) launch(cmd *exec.Cmd) error {
	// In its own group a child is spared the terminal's Ctrl-C, and stops in its turn.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if c.node != nil {
		return c.node.Launch(cmd)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	return cmd.Start()
}

func (c *cluster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if c.node != nil {
		return c.node.Dial(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
