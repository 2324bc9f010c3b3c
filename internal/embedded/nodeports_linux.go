package embedded

import (
	"context"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/embedded/nodeports"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
	"github.com/slipway-project/slipway/internal/kube/events"
)

func (c *cluster) nodePorts(apiserver *supervisor.Component) *supervisor.Component {
	return &supervisor.Component{
		Name:  "node-ports",
		After: []*supervisor.Component{apiserver},
		Run: func(ctx context.Context) error {
			api, err := client.New(c.restConfig(adminID), client.Options{})
			if err != nil {
				return err
			}
			sink := events.NewSink(api)
			publisher := nodeports.Publisher{Kube: c.admin, Hosts: c.ports.hosts, Node: nodeIP, Dial: c.dial, Warn: sink.For("node-ports").Warning}

			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return sink.Start(ctx) })
			group.Go(func() error { return publisher.Run(ctx) })
			return group.Wait()
		},
	}
}
