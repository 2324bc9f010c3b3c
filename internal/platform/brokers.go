package platform

import (
	"context"
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle"
	"github.com/slipway-project/slipway/internal/feature/brokers/registration"
	"github.com/slipway-project/slipway/internal/feature/brokers/template"
	"github.com/slipway-project/slipway/internal/kube/rbac"
	"github.com/slipway-project/slipway/osb"
)

const bundleBrokerName, templateBrokerName = "bundle-broker", "template-broker"

func bundleBrokerPart() Part {
	var policy *rbac.Policy
	return Part{
		Name: bundleBrokerName, Manifests: bundle.Manifests, Stoppable: true,
		Serve: func(_ context.Context, env *Env) (err error) {
			if policy, err = rbac.New(env.API.Informers()); err != nil {
				return err
			}

			broker, registered := bundleBroker(env, policy)
			serveBroker(env, broker, registered)
			env.operandHealth[bundleBrokerName] = func(ctx context.Context) error { return errors.Join(broker.Health(ctx), registered.Health(ctx)) }
			return nil
		},
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			broker, registered := bundleBroker(env, policy)
			return errors.Join(registered.Setup(mgr), broker.Setup(mgr, registered, env.Events.For(bundleBrokerName)))
		},
	}
}

func templateBrokerPart() Part {
	return Part{
		Name: templateBrokerName, Manifests: template.Manifests, Stoppable: true,
		Serve: func(_ context.Context, env *Env) error {
			broker, registered := templateBroker(env)
			serveBroker(env, broker, registered)
			env.operandHealth[templateBrokerName] = registered.Health
			return nil
		},
		Controllers: func(_ context.Context, env *Env, mgr manager.Manager) error {
			_, registered := templateBroker(env)
			return errors.Join(registered.Setup(mgr), template.Watch(mgr, registered.Changed))
		},
	}
}

func templateBroker(env *Env) (template.Broker, *registration.Registration) {
	broker := template.Broker{Client: env.Client}
	return broker, brokerRegistration(env, template.Name, template.Namespace, broker.Version)
}

func bundleBroker(env *Env, policy *rbac.Policy) (*bundle.Broker, *registration.Registration) {
	broker := bundle.New(bundle.Options{Namespace: bundle.Namespace, Config: env.Config, Kube: env.Kube, Client: env.Client, Policy: policy})
	return broker, brokerRegistration(env, bundle.Name, bundle.Namespace, broker.Version)
}

func brokerPath(name string) string { return "/brokers/" + name }

func brokerRegistration(env *Env, name, namespace string, version func(context.Context) (string, error)) *registration.Registration {
	return &registration.Registration{
		Client: env.Client, Name: name, Namespace: namespace, URL: env.URL() + brokerPath(name), CABundle: env.CABundle, Version: version,
	}
}

// serveBroker puts a broker on the platform's TLS port, behind its token.
func serveBroker(env *Env, broker osb.Broker, registered *registration.Registration) {
	path := brokerPath(registered.Name)
	env.Handle(path+"/", registration.Guard(env.Client, registered.Namespace, http.StripPrefix(path, osb.NewHandler(broker))))
}
