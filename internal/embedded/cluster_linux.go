package embedded

import (
	"context"
	"errors"
	"log"
	"os"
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
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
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
	components *supervisor.Group

	began   time.Time
	started atomic.Bool
	purge   atomic.Bool
	stop    context.CancelFunc
	// stopped is closed once the cluster is down and stopErr is set.
	stopped chan struct{}
	stopErr error
}

// supervise starts a cluster, and keeps it running until ctx ends or it is told to stop.
// If it fails, it leaves nothing running.
func supervise(ctx context.Context, o Options, observer Observer) error {
	// Pods that are not root must read what the node's programs write. What is private is made so by its own mode.
	syscall.Umask(0o022)

	c := &cluster{Options: o, observer: observer, began: time.Now(), stopped: make(chan struct{})}
	ctx, c.stop = context.WithCancel(ctx)
	defer c.stop()
	release, id, err := c.claim()
	if err != nil {
		return err
	}
	stopLog := logTo(c.Dir.Path("logs", "supervisor.log"))
	observer.Say("Starting the cluster in " + string(c.Dir))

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
	c.ports.publish(c.dialFor)

	host := supervisor.Host{LogDir: c.Dir.Path("logs"), Env: c.environment(), Launch: c.launch, Patience: c.patience()}
	c.components = supervisor.NewGroup(host, c.listComponents())
	return nil
}

// patience is how long a component may take to serve, also when it is restarted long after `up`.
func (c *cluster) patience() time.Duration { return max(c.Timeout, 10*time.Minute) }

func (c *cluster) run(ctx context.Context) error {
	if err := c.start(ctx); err != nil {
		return err
	}
	accounts, err := c.makeFirstAccounts(ctx)
	if err != nil {
		return err
	}
	c.started.Store(true)
	c.observer.Ready(c.addresses(), accounts)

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
	if c.components != nil {
		c.components.Stop(gently)
	}
	if c.node != nil {
		c.node.Stop()
	}
	return removeCgroup(c.Dir)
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
