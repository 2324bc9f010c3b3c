package platform_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
)

const seamsManifests = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:platform:seams"}
rules:
- {apiGroups: [route.openshift.io], resources: [routes], verbs: [list, watch, update]}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: seams}
webhooks:
- name: seams.test.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: slipway-system, name: slipway, path: /refuse}}
  objectSelector: {matchLabels: {refuse: "yes"}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
`

var seams = struct {
	env  atomic.Pointer[platform.Env]
	sick atomic.Bool
	// runs receives, for each run of the controllers, the context that ends it.
	runs  chan context.Context
	ended chan error
}{runs: make(chan context.Context), ended: make(chan error, 1)}

var seamsPart = platform.Part{
	Name:      "seams",
	Manifests: fstest.MapFS{"seams.yaml": {Data: []byte(seamsManifests)}},
	Stoppable: true,
	Serve: func(_ context.Context, env *platform.Env) error {
		seams.env.Store(env)
		env.Handle("/refuse", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
			return admission.Denied("refused by the part")
		})})
		env.Check("seams", func(context.Context) error {
			if seams.sick.Load() {
				return errors.New("the part is sick")
			}
			return nil
		})
		env.Supervise("seams", func(_ context.Context, run func(context.Context) error) error {
			for ctx := range seams.runs {
				seams.ended <- run(ctx)
			}
			return nil
		})
		return nil
	},
	// The controller fills in the path of routes that ask for one.
	Controllers: func(ctx context.Context, _ *platform.Env, mgr manager.Manager) error {
		c := mgr.GetClient()
		if err := mgr.GetFieldIndexer().IndexField(ctx, &routev1.Route{}, "none", func(client.Object) []string { return nil }); err != nil {
			return err
		}
		return builder.ControllerManagedBy(mgr).For(&routev1.Route{}).Complete(reconcile.AsReconciler(c, filler{c}))
	},
}

type filler struct{ client.Client }

func (f filler) Reconcile(ctx context.Context, r *routev1.Route) (reconcile.Result, error) {
	if r.Name != "fill" || r.Spec.Path != "" {
		return reconcile.Result{}, nil
	}
	r.Spec.Path = "/filled"
	return reconcile.Result{}, f.Update(ctx, r)
}

func TestAPartsControllersStopAndStartAgain(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	for range 2 {
		r := create(t, route(c.Namespace(t), "fill"))
		if err := refresh(t, r); err != nil || r.Spec.Path != "" {
			t.Fatalf("a stopped controller set %q: %v", r.Spec.Path, err)
		}
		ctx, stop := context.WithCancel(t.Context())
		seams.runs <- ctx
		testcluster.Eventually(t, func() error {
			if err := refresh(t, r); err != nil || r.Spec.Path == "" {
				return fmt.Errorf("the controller has not acted: %w", err)
			}
			return nil
		})
		stop()
		must(t, <-seams.ended)
	}

	oc := c.Session(t)
	oc.OC("create", "serviceaccount", "scraper")
	oc.OC("create", "clusterrolebinding", "scraper", "--clusterrole=system:monitoring", "--serviceaccount=default:scraper")
	token := strings.TrimSpace(oc.OC("create", "token", "scraper"))
	testcluster.Eventually(t, func() error {
		_, metrics, err := cluster(t).Fetch(t.Context(), "/metrics", token)
		if !strings.Contains(metrics, `controller_runtime_reconcile_total{controller="route"`) || !strings.Contains(metrics, "apiserver_request_total{") {
			return fmt.Errorf("the metrics are %.200q: %w", metrics, err)
		}
		return nil
	})
}

func TestOnlyProbesAndHandlersAreOpen(t *testing.T) {
	t.Parallel()
	cluster(t)
	must(t, expectStatus(t, "/livez", http.StatusOK))
	for _, path := range []string{"/metrics", "/debug/pprof/", "/apis/route.openshift.io/v1/routes"} {
		must(t, expectStatus(t, path, http.StatusForbidden))
	}
}

func TestReadinessGivesAPartsReason(t *testing.T) {
	cluster(t)
	seams.sick.Store(true)
	defer seams.sick.Store(false)
	must(t, expectStatus(t, "/readyz", http.StatusInternalServerError))
	if _, reason, err := cluster(t).Fetch(t.Context(), "/readyz/platform", ""); !strings.Contains(reason, "seams: the part is sick") {
		t.Errorf("the reason is %q: %v", reason, err)
	}
}

func TestAPartsWebhookIsReachedThroughAnExternalName(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	refused := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace(t), Name: "x", Labels: map[string]string{"refuse": "yes"}}}
	if err := c.Client.Create(t.Context(), refused); err == nil || !strings.Contains(err.Error(), "refused by the part") {
		t.Errorf("the create gave %v", err)
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: install.Name}}
	if err := refresh(t, service); err != nil || service.Spec.ExternalName != "localhost" {
		t.Errorf("the Service is %+v: %v", service.Spec, err)
	}
}

func TestTheCacheHoldsNothingOfASecretsContents(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	key := client.ObjectKey{Namespace: c.Namespace(t), Name: "db"}
	c.Session(t).OCWithInput(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}}`,
		"apply", "-n", key.Namespace, "-f", "-")
	cache := seams.env.Load().Cache
	if _, err := cache.GetInformer(t.Context(), &corev1.Secret{}); err == nil {
		t.Error("got an informer on whole Secrets")
	}
	if err := cache.List(t.Context(), &corev1.SecretList{}); err == nil {
		t.Error("listed whole Secrets from the cache")
	}
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	testcluster.Eventually(t, func() error { return cache.Get(t.Context(), key, metadata) })
	if strings.Contains(fmt.Sprint(metadata), "hunter2") {
		t.Errorf("cached %v", metadata)
	}
}
