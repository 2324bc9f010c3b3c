package platform

import (
	"context"
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/brokers/bundle"
	"github.com/slipway-project/slipway/internal/brokers/registration"
	"github.com/slipway-project/slipway/osb"
)

const bundleBrokerPart = "bundle-broker"

func init() {
	register(Part{
		Name: bundleBrokerPart, Manifests: bundle.Manifests, Stoppable: true,
		Serve: func(_ context.Context, env *Env) error {
			broker, listing := bundleBroker(env)
			serveBroker(env, broker, listing)
			reportHealth(env, bundleBrokerPart, func(ctx context.Context) error { return errors.Join(broker.Health(ctx), listing.Health(ctx)) })
			return nil
		},
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			broker, listing := bundleBroker(env)
			return errors.Join(mgr.Add(listing), broker.Setup(mgr, listing, env.Events.For(bundleBrokerPart)))
		},
	})
}

func bundleBroker(env *Env) (*bundle.Broker, *registration.Registration) {
	broker := bundle.New(bundle.Options{Namespace: bundle.Namespace, Config: env.Config, Kube: env.Kube, Client: env.Client, RBAC: env.Cache})
	return broker, brokerListing(env, bundle.Name, bundle.Namespace, broker.Version)
}

func brokerPath(name string) string { return "/brokers/" + name }

func brokerListing(env *Env, name, namespace string, version func(context.Context) (string, error)) *registration.Registration {
	return &registration.Registration{
		Client: env.Client, Name: name, Namespace: namespace, URL: env.URL() + brokerPath(name), CABundle: env.CABundle, Version: version,
	}
}

// serveBroker puts a broker on the platform's TLS port, behind its token.
func serveBroker(env *Env, broker osb.Broker, listing *registration.Registration) {
	path := brokerPath(listing.Name)
	env.Handle(path+"/", registration.Guard(env.Client, listing.Namespace, http.StripPrefix(path, osb.NewHandler(broker))))
}
