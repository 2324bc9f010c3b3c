package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/observers"
	"github.com/slipway-project/slipway/internal/feature/operators/operands"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
)

func settings(apiserver, registryState string) string {
	return fmt.Sprintf(`
{apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}, spec: {%s}}
---
{apiVersion: imageregistry.operator.openshift.io/v1, kind: Config, metadata: {name: cluster}, spec: {managementState: %s}}
`, apiserver, registryState)
}

// operatorsAtWork changes kube-apiserver's settings and turns the registry off and on. The supervisor is played.
func operatorsAtWork(r *run) script {
	healthy := func(context.Context) error { return nil }
	store := apiserverconfig.Store(r.t.TempDir())
	all := []operators.Operator{
		{Name: "kube-apiserver", Kind: kinds.KubeAPIServer, Observers: observers.KubeAPIServer},
		{Name: "image-registry", Kind: kinds.ImageRegistry, Watches: []*kinds.Kind{kinds.Image}},
	}
	plain := settings("audit: {profile: None}", "Managed")
	r.forgetOperators(kinds.KubeAPIServer, kinds.ImageRegistry, kinds.Image, kinds.APIServer)
	r.begin(step{apply: plain})

	state := func(audit, origins, registry string) []string {
		return []string{
			"observed: " + audit + " " + origins, "running: " + audit + " " + origins, "version: Available=True Progressing=False Failing=False",
			"KubeAPIServer: AsExpected", "kube-apiserver: AsExpected", "Config: " + registry, "image-registry: " + registry, "imports: Legacy",
		}
	}
	return script{
		open: []step{{name: "start", settled: state("None", "[]", "AsExpected")}},
		a: step{name: "a", settled: state("Default", "[//web$]", "Removed"),
			apply: settings("audit: {profile: Default}, additionalCORSAllowedOrigins: [//web$]", "Removed")},
		b:        step{name: "b", settled: state("WriteRequestBodies", "[]", "AsExpected"), apply: settings("audit: {profile: WriteRequestBodies}", "Managed")},
		remove:   step{name: "remove", settled: state("None", "[]", "AsExpected"), apply: plain},
		children: []child{{kinds.ClusterOperator.GVK(), "kube-apiserver"}, {kinds.KubeAPIServer.GVK(), "cluster"}, {kinds.ClusterVersion.GVK(), "version"}},
		start: func(p *process) error {
			server, registry := all[0], all[1]
			server.Operand, registry.Operand = operands.KubeAPIServer(store, "node", healthy), operands.Registry{Healthy: healthy}.Operand()
			on := operators.Cluster{Client: p.live, Changes: p.manager.GetCache(), Events: p.events, Version: "1.0.0"}
			return p.manager.Add(manager.RunnableFunc(func(ctx context.Context) error { return on.Run(ctx, server, registry) }))
		},
		tend: func(*view) {
			latest, state := latestRevision(r, store)
			for n := state.Current(); n < latest; n++ {
				r.created("revisions")
			}
			if state.Untried(latest) {
				must(r.t, store.Record(state.After(latest, nil)))
			}
		},
		describe: func(v *view) {
			describeOperators(v, all)
			describeRevisions(v, store)
		},
	}
}

func latestRevision(r *run, store apiserverconfig.Store) (int32, apiserverconfig.State) {
	latest, err := store.Latest()
	must(r.t, err)
	state, err := store.State()
	must(r.t, err)
	return latest, state
}

func section[T any](v *view, kind *kinds.Kind, name, field string) (T, *unstructured.Unstructured) {
	obj := kind.Empty()
	if err := v.from.Get(v.ctx, client.ObjectKey{Name: name}, obj); err != nil {
		v.say("%v", err)
	}
	typed, err := operators.Section[T](obj, field)
	must(v.t, err)
	return typed, obj
}

// summary gives the reason of Available, if the other conditions are as they are at rest.
func summary(st operators.Status) string {
	reason := "unknown"
	for _, c := range st.Conditions {
		switch {
		case c.Type == "Available" && c.Status == "True":
			reason = c.Reason
		case (c.Type == "Progressing" || c.Type == "Degraded") && c.Status != "False":
			return fmt.Sprintf("%+v", c)
		}
	}
	return reason
}

func describeOperator(v *view, o operators.Operator) {
	st, obj := section[operators.Status](v, o.Kind, o.Kind.Key.Name, "status")
	if v.say("%s: %s", o.Kind.Name, summary(st)); st.ObservedGeneration != obj.GetGeneration() {
		v.say("%s has not seen its spec", o.Name)
	}
	published, _ := section[operators.Status](v, kinds.ClusterOperator, o.Name, "status")
	v.say("%s: %s", o.Name, summary(published))
}

func describeOperators(v *view, all []operators.Operator) {
	for _, o := range all {
		describeOperator(v, o)
	}
	image, _ := section[configv1.ImageStatus](v, kinds.Image, "cluster", "status")
	v.say("imports: %s", image.ImageStreamImportMode)
	version, _ := section[operators.Status](v, kinds.ClusterVersion, "version", "status")
	line := "version:"
	for _, c := range version.Conditions {
		line += fmt.Sprintf(" %s=%s", c.Type, c.Status)
	}
	v.say("%s", line)
}

func describeRevisions(v *view, store apiserverconfig.Store) {
	spec, _ := section[struct {
		ObservedConfig apiserverconfig.Config `json:"observedConfig"`
	}](v, kinds.KubeAPIServer, "cluster", "spec")
	v.say("observed: %s %v", spec.ObservedConfig.AuditConfig.Profile, spec.ObservedConfig.CORSAllowedOrigins)
	latest, state := latestRevision(v.run, store)
	running, err := store.Read(state.Current())
	must(v.t, err)
	v.say("running: %s %v", running.Config.AuditConfig.Profile, running.Config.CORSAllowedOrigins)
	told := func(e corev1.Event) bool { return strings.HasSuffix(e.Message, fmt.Sprint("now revision ", latest)) }
	if latest > 0 && !slices.ContainsFunc(list(v, &corev1.EventList{}, client.InNamespace(metav1.NamespaceDefault)).Items, told) {
		v.say("lost: the event of revision %d", latest)
	}
	st, _ := section[operators.Status](v, kinds.KubeAPIServer, "cluster", "status")
	if st.LatestAvailableRevision != latest || len(st.NodeStatuses) != 1 || st.NodeStatuses[0].CurrentRevision != latest {
		v.say("the status is not that of revision %d: %+v", latest, st.NodeStatuses)
	}
}
