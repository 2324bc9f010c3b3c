package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/scheme"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{Bare: true})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

const (
	class  = "test-db-apb"
	dbSpec = `
version: 1.0
name: db-apb
bindable: true
plans:
- name: dev
  updates_to: [prod]
  parameters: &parameters
  - {name: size, type: int, default: 1, updatable: true}
  - {name: word, type: string, display_type: password}
  - {name: licence, type: string}
  bind_parameters: [{name: role, type: string}]
- {name: prod, parameters: *parameters}
`
)

// A world is a broker of its own, with the shipped rights, a registry, and a project that alice may edit.
// The test plays the kubelet and the bundle.
type world struct {
	*testing.T
	*osb.Client
	admin         client.WithWatch
	broker        *Broker
	registry      string
	home, project string
	stop          func()
	abandoned     atomic.Bool
	// requests counts those of the broker to the API server.
	requests atomic.Int64
}

type counted struct {
	http.RoundTripper
	n *atomic.Int64
}

func (c counted) RoundTrip(r *http.Request) (*http.Response, error) {
	c.n.Add(1)
	return c.RoundTripper.RoundTrip(r)
}

func (*world) Changed() {}

func (w *world) HasInstances(context.Context, string) (bool, error) { return !w.abandoned.Load(), nil }

// parallel runs stories side by side whatever the number of cores, since they mostly wait for namespaces to go.
func parallel(t *testing.T, stories map[string]func(*world)) {
	var group sync.WaitGroup
	for name, story := range stories {
		group.Go(func() { t.Run(name, func(t *testing.T) { story(newWorld(t)) }) })
	}
	group.Wait()
}

func newWorld(t *testing.T) *world {
	c := cluster(t)
	w := &world{T: t, admin: c.Client, home: c.Namespace(t)}
	w.project = w.newProject()
	shipped, err := install.Read(Manifests)
	w.must(err)
	for _, role := range shipped {
		if !strings.HasSuffix(role.GetKind(), "Role") {
			continue
		}
		ref, who := rbacv1.RoleRef{Kind: role.GetKind(), Name: role.GetName()}, []rbacv1.Subject{{Kind: "User", Name: w.home}}
		var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: w.home}, RoleRef: ref, Subjects: who}
		if role.GetKind() == "Role" {
			role.SetNamespace(w.home)
			binding = &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: w.home, Name: w.home}, RoleRef: ref, Subjects: who}
		}
		w.must(client.IgnoreAlreadyExists(w.admin.Create(t.Context(), role)))
		w.create(binding)
	}
	w.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: w.home + "-reviews"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:auth-delegator"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: w.home}},
	})
	opts := Options{Namespace: w.home, Config: rest.CopyConfig(c.Config)}
	opts.Config.Impersonate.UserName = w.home
	opts.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counted{next, &w.requests} })
	opts.Kube = kubernetes.NewForConfigOrDie(opts.Config)
	opts.Client, err = client.New(opts.Config, client.Options{Scheme: scheme.All()})
	w.must(err)
	opts.Policy = c.Policy(t)
	w.broker = New(opts)

	images := httptest.NewServer(registry.New(registry.Logger(stdlog.New(io.Discard, "", 0))))
	api := httptest.NewServer(osb.NewHandler(w.broker))
	t.Cleanup(images.Close)
	t.Cleanup(api.Close)
	w.registry, w.Client = images.URL, &osb.Client{URL: api.URL}
	w.push("team/db-apb", apb.Labels([]byte(dbSpec)))
	w.configure("")
	w.start()
	w.until("the class is offered", func() bool { return len(w.offered()) == 1 })
	w.until("Kubernetes has filled in the role edit", func() bool {
		role := &rbacv1.ClusterRole{}
		return w.admin.Get(t.Context(), client.ObjectKey{Name: "edit"}, role) == nil && len(role.Rules) > 0
	})
	return w
}

func (w *world) newProject() string {
	project := cluster(w).Namespace(w)
	w.create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: "edit"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "alice"}},
	})
	return project
}

func (w *world) start() {
	mgr, err := manager.New(w.broker.Config, manager.Options{
		Scheme: scheme.All(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	w.must(err)
	w.must(w.broker.Setup(mgr, w, events.NewSink(w.admin).For("test")))
	ctx, cancel := context.WithCancel(w.Context())
	ended := make(chan error)
	go func() { ended <- mgr.Start(ctx) }()
	w.stop = sync.OnceFunc(func() { cancel(); <-ended })
	w.Cleanup(w.stop)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) create(obj client.Object) {
	w.Helper()
	w.must(w.admin.Create(w.Context(), obj))
}

func (w *world) until(what string, holds func() bool) {
	w.Helper()
	testcluster.Eventually(w, func() error {
		if !holds() {
			return errors.New("not so: " + what)
		}
		return nil
	})
}

func (w *world) push(repository string, labels map[string]string) {
	image, err := mutate.Config(empty.Image, v1.Config{Labels: labels})
	w.must(err)
	tag, err := name.NewTag(strings.TrimPrefix(w.registry, "http://") + "/" + repository)
	w.must(errors.Join(err, remote.Write(tag, image)))
}

// configure sets the test's registry and more settings.
func (w *world) configure(more string) {
	w.configureAll(fmt.Sprintf("registry: [{name: test, type: apiv2, url: %q, white_list: [-apb$]}]\n%s", w.registry, more))
}

func (w *world) configureAll(text string) {
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.home, Name: config.Name}}
	_, err := controllerutil.CreateOrUpdate(w.Context(), w.admin, settings, func() error {
		settings.Data = map[string]string{config.Name: text}
		return nil
	})
	w.must(err)
}

func (w *world) offered() (names []string) {
	catalog, _ := w.broker.Catalog(w.Context(), nil)
	for _, s := range catalog.Services {
		names = append(names, s.Name)
	}
	return names
}

// target is an instance, or with a slash one of its bindings.
func target(id string) osb.Target {
	instance, binding, _ := strings.Cut(id, "/")
	return osb.Target{InstanceID: instance, BindingID: binding, ServiceID: apb.ClassID(class), PlanID: apb.PlanID(class, "dev"), User: &osb.User{Username: "alice"}}
}

func (w *world) order(id string, parameters map[string]any) *osb.ProvisionRequest {
	return &osb.ProvisionRequest{Target: target(id), AcceptsIncomplete: true, Context: osb.Context{Namespace: w.project}, Parameters: parameters}
}

func (w *world) provision(id string, parameters map[string]any) {
	w.Helper()
	_, err := w.Provision(w.Context(), w.order(id, parameters))
	w.must(err)
}

func (w *world) deprovision(id string) {
	w.Helper()
	_, err := w.Deprovision(w.Context(), &osb.DeleteRequest{Target: target(id), AcceptsIncomplete: true})
	w.must(err)
}

// await waits for a state whose description holds a text, and returns the description. Gone is a success.
func (w *world) await(id string, state osb.State, text string) (description string) {
	w.Helper()
	testcluster.Eventually(w, func() error {
		last, err := w.LastOperation(w.Context(), &osb.LastOperationRequest{Target: target(id)})
		if errors.Is(err, osb.ErrGone) {
			last, err = &osb.LastOperation{State: osb.Succeeded}, nil
		}
		if err != nil {
			return err
		}
		if description = last.Description; last.State != state || !strings.Contains(description, text) {
			return fmt.Errorf("%s is %+v, want %s with %q", id, *last, state, text)
		}
		return nil
	})
	return description
}

func (w *world) its() client.MatchingLabels {
	return client.MatchingLabels{sandbox.BrokerLabel: w.home}
}

func (w *world) sandboxes() []corev1.Namespace {
	list := &corev1.NamespaceList{}
	w.must(w.admin.List(w.Context(), list, w.its()))
	return list.Items
}

// grants counts the subjects that the broker has given rights in the project.
func (w *world) grants() (n int) {
	list := &rbacv1.RoleBindingList{}
	w.must(w.admin.List(w.Context(), list, w.its(), client.InNamespace(w.project)))
	for _, b := range list.Items {
		n += len(b.Subjects)
	}
	return n
}

type run struct {
	*world
	pod  *corev1.Pod
	vars map[string]any
}

// pod waits for a pod of an action that has not been played yet.
func (w *world) pod(action string) *run {
	w.Helper()
	r := &run{world: w}
	w.until("there is a pod to "+action, func() bool {
		list := &corev1.PodList{}
		w.must(w.admin.List(w.Context(), list, w.its()))
		for _, pod := range list.Items {
			if pod.Spec.Containers[0].Args[0] == action && len(pod.Status.ContainerStatuses) == 0 {
				r.pod = &pod
			}
		}
		return r.pod != nil
	})
	vars := &corev1.Secret{}
	w.must(w.admin.Get(w.Context(), client.ObjectKey{Namespace: r.pod.Namespace, Name: sandbox.VarsName}, vars))
	w.must(json.Unmarshal(vars.Data[sandbox.VarsKey], &r.vars))
	return r
}

func (r *run) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.pod.Namespace, Name: r.pod.Name}
}

func (r *run) credentials(fields string) *run {
	r.create(&corev1.Secret{ObjectMeta: r.meta(), StringData: map[string]string{"fields": fields}})
	return r
}

func (r *run) annotate(key, value string) *run {
	before := r.pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&r.pod.ObjectMeta, key, value)
	r.must(r.admin.Patch(r.Context(), r.pod, client.MergeFrom(before)))
	return r
}

func (r *run) become(state corev1.ContainerState) {
	r.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "apb", State: state}}
	r.must(r.admin.Status().Update(r.Context(), r.pod))
}

func (r *run) exit(code int32, message string) {
	r.become(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}})
}

// expect checks some of the extra-vars, given as JSON.
func (r *run) expect(vars string) *run {
	r.Helper()
	var want map[string]any
	r.must(json.Unmarshal([]byte(vars), &want))
	for name, value := range want {
		if brokers.Digest(value) != brokers.Digest(r.vars[name]) {
			r.Errorf("the extra-var %s is %v, want %v", name, r.vars[name], value)
		}
	}
	return r
}

func (w *world) provisioned(id string) {
	w.Helper()
	w.provision(id, nil)
	w.pod("provision").credentials(`{"DB_PORT": 5432}`).exit(0, "")
	w.await(id, osb.Succeeded, "")
}

func (w *world) refused(err error, want *osb.Error, text string) {
	w.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		w.Errorf("got %v, want %v with %q", err, want, text)
	}
}
