package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"sync"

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
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/internal/feature/brokers/registration"
	"github.com/slipway-project/slipway/osb"
)

const dbBundle = `
version: 1.0
name: db-apb
bindable: true
plans:
- {name: dev, updates_to: [prod], parameters: &parameters [{name: size, type: int, updatable: true}]}
- {name: prod, parameters: *parameters}
`

// bundleRegistry returns the address of a registry that holds the bundle.
var bundleRegistry = sync.OnceValues(func() (string, error) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	image, err := mutate.Config(empty.Image, v1.Config{Labels: apb.Labels([]byte(dbBundle))})
	if err != nil {
		return "", err
	}
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/team/db-apb")
	if err != nil {
		return "", err
	}
	return server.URL, remote.Write(tag, image)
})

// bundleBroker orders a bundle through the catalog. The broker crashes with it, as it does in `serve`.
func bundleBroker(r *run) script {
	images, err := bundleRegistry()
	must(r.t, err)
	must(r.t, r.Client.Create(r.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: config.Name},
		Data:       map[string]string{config.Name: fmt.Sprintf("registry: [{name: test, type: apiv2, url: %q, white_list: [-apb$]}]", images)},
	}))
	r.standInFor(bundle.Namespace)
	played := databases{}
	a, b := order("test-db-apb", "dev", "{size: 1}", ""), order("test-db-apb", "prod", "{size: 2}", "secretTransforms: [{addKey: {key: tier, stringValue: prod}}]")
	scanned := []string{"shelved", "scanned"}
	offered := with(scanned, "broker: Ready, with 1 classes and 2 plans", "offered: 1 classes and 2 plans")
	working := with(offered, bound, "record: 1 bindings, busy: false", "role binding: cleanup, for 0")
	return script{
		open: []step{
			{name: "scan", settled: scanned},
			{name: "register", apply: r.registration(), settled: offered, tells: []string{"FetchedCatalog"}},
		},
		a:      step{name: "a", apply: a, tells: ordered, settled: with(working, `instance: Ready, dev {"size":1}`, "database: dev 1", "secret: password, valid: true")},
		b:      step{name: "b", apply: b, tells: updated, settled: with(working, `instance: Ready, prod {"size":2}`, "database: prod 2", "secret: password tier, valid: true")},
		remove: step{name: "remove", delete: a, tells: removed, settled: offered},
		children: []child{
			bindingSecret, {rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), "cleanup-"}, {corev1.SchemeGroupVersion.WithKind("ConfigMap"), "class-"},
		},
		start: func(p *process) error {
			kube, err := kubernetes.NewForConfig(p.config)
			broker := bundle.New(bundle.Options{Namespace: r.namespace, Config: p.config, Kube: kube, Client: p.live, Policy: r.policy})
			p.broker = osb.NewHandler(broker)
			return errors.Join(err, broker.Setup(p.manager, &registration.Registration{Client: p.live}, p.events.For("bundle-broker")), startCatalog(p))
		},
		tend: played.tend,
		describe: func(v *view) {
			describeCatalog(v, func(binding *sc.ServiceBinding) string { return played[binding.Status.InstanceExternalID].password })
			describeBundleBroker(v)
			for _, db := range played {
				v.say("database: %s %d", db.Plan, db.Size)
			}
		},
	}
}

func describeBundleBroker(v *view) {
	for _, entry := range list(v, &corev1.ConfigMapList{}).Items {
		if strings.HasPrefix(entry.Name, "class-") {
			v.say("shelved")
		}
		if entry.Name == config.StatusName && strings.Contains(entry.Data["registry.test"], "test-db-apb") {
			v.say("scanned")
		}
	}
	for _, secret := range list(v, &corev1.SecretList{}).Items {
		var inst record.Instance
		if json.Unmarshal(secret.Data["instance.json"], &inst) == nil {
			v.say("record: %d bindings, busy: %t", len(inst.Bindings), secret.Labels[record.BusyLabel] != "")
		}
	}
	for _, binding := range list(v, &rbacv1.RoleBindingList{}).Items {
		if kind, _, _ := strings.Cut(binding.Name, "-"); binding.DeletionTimestamp == nil && !strings.HasPrefix(binding.Name, ownRoles) {
			v.say("role binding: %s, for %d", kind, len(binding.Subjects))
		}
	}
	for _, box := range list(v, &corev1.NamespaceList{}, client.MatchingLabels{sandbox.BrokerLabel: v.namespace}).Items {
		v.say("sandbox: %s", box.Name)
	}
}

// databases are what the played bundle has made, by instance.
type databases map[string]database

type database struct {
	Instance string `json:"_apb_service_instance_id"`
	Plan     string `json:"_apb_plan_id"`
	Size     int    `json:"size"`
	password string
}

// tend runs the bundle's pods. It also finishes the deletion of sandboxes, over which Kubernetes
// would take five seconds each.
func (d databases) tend(v *view) {
	its := client.MatchingLabels{sandbox.BrokerLabel: v.namespace}
	for _, pod := range list(v, &corev1.PodList{}, its).Items {
		if len(pod.Status.ContainerStatuses) == 0 {
			d.play(v, &pod)
		}
	}
	boxes := list(v, &corev1.NamespaceList{}, its).Items
	for _, box := range boxes {
		if box.DeletionTimestamp != nil {
			box.Spec.Finalizers = nil
			_ = v.Client.SubResource("finalize").Update(v.ctx, &box) // It is tried again.
		}
	}
}

// play has an effect only if the pod's status can be written, and so only once.
func (d databases) play(v *view, pod *corev1.Pod) {
	var db database
	vars := &corev1.Secret{}
	if v.Client.Get(v.ctx, client.ObjectKey{Namespace: pod.Namespace, Name: sandbox.VarsName}, vars) != nil {
		return
	}
	must(v.t, json.Unmarshal(vars.Data[sandbox.VarsKey], &db))
	action := record.Action(pod.Spec.Containers[0].Args[0])
	old, exists := d[db.Instance]
	if db.password = old.password; action == record.Provision {
		db.password = string(pod.UID)
		credentials := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			StringData: map[string]string{"fields": fmt.Sprintf(`{"password": %q}`, db.password)},
		}
		if client.IgnoreAlreadyExists(v.Client.Create(v.ctx, credentials)) != nil {
			return
		}
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "apb", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}}
	if v.Client.Status().Update(v.ctx, pod) != nil {
		return
	}
	v.created(string(action) + "s")
	if exists == (action == record.Provision) {
		v.t.Errorf("the bundle was run to %s, when the database's existence was %t", action, exists)
	}
	if d[db.Instance] = db; action == record.Deprovision {
		delete(d, db.Instance)
	}
}
