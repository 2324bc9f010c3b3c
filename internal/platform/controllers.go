package platform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// syncPatience is how long a health check waits for a cache.
const syncPatience = 500 * time.Millisecond

// controllers runs the parts' controllers, each part under a manager of its own.
type controllers struct {
	env *Env

	mu sync.Mutex
	// running holds the parts that are meant to run. The cache is nil until the part has started.
	running map[string]cache.Cache
}

// run returns when ctx has ended and every controller has stopped, or when a part fails.
func (c *controllers) run(ctx context.Context, launched func()) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range c.env.opts.Parts {
		if part.Controllers == nil {
			continue
		}
		run := func(ctx context.Context) error { return c.runPart(ctx, part) }
		supervise := c.env.supervisors[part.Name]
		switch {
		case supervise == nil:
			c.set(part.Name, nil)
			group.Go(func() error { return run(ctx) })
		case part.Stoppable:
			group.Go(func() error { return supervise(ctx, run) })
		default:
			group.Go(func() error { return fmt.Errorf("part %s has a supervisor, but is not stoppable", part.Name) })
		}
	}
	launched()
	<-ctx.Done()
	return group.Wait()
}

func (c *controllers) runPart(ctx context.Context, part Part) error {
	c.set(part.Name, nil)
	defer c.forget(part.Name)
	ctx = c.env.operated(ctx, part.Name)
	mgr, err := c.newManager(ctx, part)
	if err == nil {
		err = part.Controllers(ctx, c.env, mgr)
	}
	if err == nil {
		err = mgr.Add(manager.RunnableFunc(func(context.Context) error {
			c.set(part.Name, mgr.GetCache())
			return nil
		}))
	}
	if err == nil {
		err = mgr.Start(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("running the controllers of %s: %w", part.Name, err)
	}
	return nil
}

func (c *controllers) newManager(ctx context.Context, part Part) (manager.Manager, error) {
	return manager.New(c.env.Config, manager.Options{
		Scheme:         c.env.Scheme,
		Logger:         klog.FromContext(ctx),
		BaseContext:    func() context.Context { return context.WithoutCancel(ctx) },
		Metrics:        metricsserver.Options{BindAddress: "0"},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return c.env.mapper, nil },
		NewCache: func(*rest.Config, cache.Options) (cache.Cache, error) {
			if part.Stoppable {
				return c.env.newCache()
			}
			return borrowed{c.env.Cache}, nil
		},
		Client: client.Options{
			HTTPClient: c.env.http,
			Cache:      &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}},
		},
		// A part that starts again uses its controllers' names again.
		Controller:              config.Controller{SkipNameValidation: new(true)},
		GracefulShutdownTimeout: new(10 * time.Second),
	})
}

func (c *controllers) set(part string, started cache.Cache) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[part] = started
}

func (c *controllers) forget(part string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, part)
}

// started returns nil once the part's controllers have started on this replica, and their caches have synced.
func (c *controllers) started(ctx context.Context, part string) error {
	c.mu.Lock()
	started := c.running[part]
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	if started == nil || !started.WaitForCacheSync(ctx) {
		return fmt.Errorf("the controllers of %s have not started", part)
	}
	return nil
}

// synced reports the parts that are meant to run and do not yet.
func (c *controllers) synced(ctx context.Context) error {
	caches := map[string]cache.Cache{"the platform": c.env.Cache}
	c.mu.Lock()
	maps.Copy(caches, c.running)
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	var waiting []error
	for part, started := range caches {
		if started == nil || !started.WaitForCacheSync(ctx) {
			waiting = append(waiting, fmt.Errorf("the caches of %s have not synced", part))
		}
	}
	return errors.Join(waiting...)
}
