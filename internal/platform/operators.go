package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/admission"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/observers"
	"github.com/slipway-project/slipway/internal/feature/operators/operands"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/internal/version"
)

func operatorsPart() Part {
	return Part{
		Name:        "operators",
		Manifests:   kinds.Manifests,
		Serve:       serveOperators,
		Controllers: runOperators,
	}
}

// operatorState is what the operators keep between Serve and Controllers.
type operatorState struct {
	cluster  operators.Cluster
	switches map[string]*operands.Switch
}

func serveOperators(_ context.Context, env *Env) error {
	env.Handle(admission.Path, admission.New(env.Embedded))

	// A cache of their own, because readiness waits for the shared one.
	changes, err := env.newCache()
	if err != nil {
		return err
	}
	o := &env.operators
	o.cluster = operators.Cluster{Client: env.Client, Changes: changes, Events: env.Events, Version: cmp.Or(env.opts.OpenShiftVersion, version.String())}
	o.switches = map[string]*operands.Switch{"catalog": {}, bundleBrokerName: {}, templateBrokerName: {}}
	for part, s := range o.switches {
		env.Supervise(part, s.Supervise)
	}
	least := flagVerbosity()
	env.Go("the operators' watches", changes.Start)
	env.Go("the operators' settings", func(ctx context.Context) error {
		return o.cluster.Loop(ctx, replica{env: env, client: operators.NewClient(env.Client), least: least}.follow, kinds.Operators()...)
	})
	return nil
}

func runOperators(_ context.Context, env *Env, mgr manager.Manager) error {
	o := &env.operators
	all, err := o.list(env)
	if err != nil {
		return err
	}
	env.Check("operators", o.launched(env))

	description, writer := o.description(env), operators.NewClient(env.Client)
	publish := func(ctx context.Context) (bool, error) { return false, description.Publish(ctx, writer) }
	return errors.Join(
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return o.cluster.Run(ctx, all...) })),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return o.cluster.Loop(ctx, publish) })),
	)
}

func (o *operatorState) description(env *Env) operands.Description {
	d := operands.Description{
		Client: env.Client, Namespace: env.Namespace, Embedded: env.Embedded, Version: o.cluster.Version,
		AppsDomain: env.AppsDomain, APIServer: env.Config.Host,
	}
	if address := env.Published("kube-apiserver"); address != "" {
		d.APIServer = "https://" + address
	}
	if address := env.Published(install.ConsolePort); address != "" {
		d.Console = "https://" + address
	}
	_, d.RouterPort, _ = net.SplitHostPort(env.Published(install.RouterPort))
	_, d.RouterTLSPort, _ = net.SplitHostPort(env.Published(install.RouterTLSPort))
	return d
}

func (o *operatorState) list(env *Env) ([]operators.Operator, error) {
	objects, err := dynamic.NewForConfigAndClient(env.Config, env.http)
	if err != nil {
		return nil, err
	}
	names, err := metadata.NewForConfigAndClient(env.Config, env.http)
	if err != nil {
		return nil, err
	}
	var store apiserverconfig.Store
	var nodeDir string
	if env.Embedded {
		store, nodeDir = apiserverconfig.Store(filepath.Join(env.StateDir, apiserverconfig.Folder)), filepath.Join(env.StateDir, "node")
	}
	node, _ := os.Hostname()
	catalog := operands.NewCatalog(objects, names, install.HeldAnnotation)
	all := []operators.Operator{
		{Name: "kube-apiserver", Kind: kinds.KubeAPIServer, Observers: observers.KubeAPIServer,
			Operand: operands.KubeAPIServer(store, node, env.kubeReady)},
		{Name: "openshift-apiserver", Kind: kinds.OpenShiftAPIServer, Observers: observers.OpenShiftAPIServer, Watches: []*kinds.Kind{kinds.Network},
			Operand: operands.OpenShiftAPIServer(env.Client, nodeDir, env.apisAnswer)},
		{Name: "service-catalog-apiserver", Kind: kinds.CatalogAPIServer, Operand: catalog.API()},
	}
	stoppable := func(part, name string, kind *kinds.Kind, broker string) {
		if !hasPart(env, part) {
			return
		}
		healthy := func(ctx context.Context) error {
			if err := env.controllers.started(ctx, part); err != nil || env.operandHealth[part] == nil {
				return err
			}
			return env.operandHealth[part](ctx)
		}
		all = append(all, operators.Operator{Name: name, Kind: kind, Watches: []*kinds.Kind{kinds.CatalogAPIServer},
			Operand: catalog.Part(o.switches[part], broker, healthy)})
	}
	stoppable("catalog", "service-catalog-controller-manager", kinds.CatalogControllers, "")
	stoppable(bundleBrokerName, "ansible-service-broker", kinds.BundleBroker, "ansible-service-broker")
	stoppable(templateBrokerName, "template-service-broker", kinds.TemplateBroker, "template-service-broker")
	if healthy := env.operandHealth[registryOperator]; healthy != nil {
		registry := operands.Registry{
			Internal: imagestream.Registry, BuiltIn: []string{imagestream.Registry, imagestream.LegacyRegistry},
			Healthy: healthy, NodeDir: nodeDir,
		}
		if published := env.Published(install.RegistryPort); published != "" {
			registry.External = []string{published}
		}
		all = append(all, operators.Operator{Name: registryOperator, Kind: kinds.ImageRegistry, Watches: []*kinds.Kind{kinds.Image}, Operand: registry.Operand()})
	}
	if healthy := env.operandHealth["ingress"]; healthy != nil {
		all = append(all, operators.Operator{Name: "ingress", Kind: kinds.IngressController, Watches: []*kinds.Kind{kinds.Ingress},
			Operand: operands.Ingress(env.AppsDomain, healthy)})
	}
	for i := range all {
		all[i].Controls = env.controls[all[i].Kind]
	}
	return all, nil
}

func hasPart(env *Env, name string) bool {
	return slices.ContainsFunc(env.opts.Parts, func(p Part) bool { return p.Name == name })
}

// launched keeps the platform from being ready until the optional parts that are to run have
// started. From then on, or if one will not start, their operators report on them.
func (o *operatorState) launched(env *Env) func(context.Context) error {
	var done atomic.Bool
	deadline := time.Now().Add(30 * time.Second)
	return func(ctx context.Context) (err error) {
		if done.Load() || time.Now().After(deadline) {
			return nil
		}
		for part, s := range o.switches {
			if hasPart(env, part) && !s.Off() && env.controllers.started(ctx, part) != nil {
				err = errors.Join(err, fmt.Errorf("%s has not started", part))
			}
		}
		done.Store(err == nil)
		return err
	}
}
