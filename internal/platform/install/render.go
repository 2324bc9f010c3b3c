package install

import (
	"cmp"
	"encoding/base64"
	"io/fs"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// ownRolePrefix starts the name of every role that is bound to the platform's identity.
const ownRolePrefix = "slipway:platform:"

// Contents is what the platform's parts bring.
type Contents struct {
	Manifests []fs.FS
	Groups    []*apiserver.Group
}

// Endpoint says how kube-apiserver reaches the platform.
type Endpoint struct {
	// ExternalName is the host of a platform that runs outside the cluster, or empty if it runs in pods.
	ExternalName string
	// IP is where pods reach such a platform, if they can, and Ports are its listeners' numbers.
	IP    string
	Ports map[string]int32
	// OwnServices gives each API group of such a platform a Service, whose name its certificate must have.
	OwnServices bool
	// CABundle may be empty if the platform fills it in itself.
	CABundle []byte
}

func (at Endpoint) inPods() bool { return at.ExternalName == "" }

// port is the one that kube-apiserver dials.
func (at Endpoint) port() int32 {
	if at.inPods() {
		return 443
	}
	return at.Ports[APIPort]
}

// wants reports whether a manifest is for this kind of platform.
func (at Endpoint) wants(obj Object) bool {
	only := obj.GetAnnotations()[OnlyAnnotation]
	return only == "" || (only == "pods") == at.inPods()
}

// Render returns every object that the platform needs, in the order of their stages.
func Render(contents Contents, at Endpoint) ([]Object, error) {
	var objects []Object
	for _, fsys := range append([]fs.FS{coreManifests}, contents.Manifests...) {
		found, err := Read(fsys)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	objects = slices.DeleteFunc(objects, func(obj Object) bool { return !at.wants(obj) })
	derived, err := manifests(derive(objects, contents.Groups, at)...)
	if err != nil {
		return nil, err
	}
	objects = append(objects, derived...)
	for _, obj := range objects {
		at.addressWebhooks(obj)
		if err := at.selectPods(obj); err != nil {
			return nil, err
		}
	}
	if at.IP != "" {
		routes, err := Slices(objects, at.Ports, []discoveryv1.Endpoint{{Addresses: []string{at.IP}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}})
		if err != nil {
			return nil, err
		}
		objects = append(objects, routes...)
	}
	return finish(objects), nil
}

// finish marks objects as ours, and orders them.
func finish(objects []Object) []Object {
	for _, obj := range objects {
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{installedLabel: "true"}))
	}
	slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(StageOf(a), StageOf(b)) })
	return objects
}

// derive returns the objects that follow from the written ones and from the groups.
func derive(written []Object, groups []*apiserver.Group, at Endpoint) []any {
	var derived []any
	for _, obj := range written {
		if isRole(obj) && strings.HasPrefix(obj.GetName(), ownRolePrefix) {
			derived = append(derived, at.binding(obj))
		}
	}
	for _, g := range groups {
		if at.OwnServices {
			derived = append(derived, at.apiService(g, g.OwnService()), at.alias(g.OwnService()))
		} else {
			derived = append(derived, at.apiService(g, Name))
		}
		for _, kind := range g.RecordKinds() {
			derived = append(derived, kind.CRD())
		}
	}
	if !at.inPods() {
		derived = append(derived, at.alias(Name))
	}
	return derived
}

// alias is a Service that leads to a platform outside the cluster.
func (at Endpoint) alias(name string) *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: at.ExternalName},
	}
}

func isRole(obj Object) bool {
	return obj.GroupVersionKind().Group == rbacv1.GroupName && strings.HasSuffix(obj.GetKind(), "Role")
}

// binding binds a Role or ClusterRole to the platform. The two kinds of binding have the same fields.
func (at Endpoint) binding(role Object) *rbacv1.RoleBinding {
	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: Name}
	if !at.inPods() {
		subject = rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: User}
	}
	return &rbacv1.RoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: role.GetAPIVersion(), Kind: role.GetKind() + "Binding"},
		ObjectMeta: metav1.ObjectMeta{Namespace: role.GetNamespace(), Name: role.GetName()},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.GetKind(), Name: role.GetName()},
		Subjects:   []rbacv1.Subject{subject},
	}
}

func (at Endpoint) apiService(g *apiserver.Group, service string) *apiregistrationv1.APIService {
	return &apiregistrationv1.APIService{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService"},
		ObjectMeta: metav1.ObjectMeta{Name: g.Version.Version + "." + g.Version.Group},
		Spec: apiregistrationv1.APIServiceSpec{
			Group: g.Version.Group, Version: g.Version.Version,
			// Below Kubernetes' own groups, so that "rolebindings" still means RBAC's, and above CRDs.
			GroupPriorityMinimum: 9900, VersionPriority: 15,
			Service:  &apiregistrationv1.ServiceReference{Namespace: Namespace, Name: service, Port: new(at.port())},
			CABundle: at.CABundle,
		},
	}
}

// addressWebhooks completes the webhooks of obj that name the platform's Service.
func (at Endpoint) addressWebhooks(obj Object) {
	hooks, _ := obj.Object["webhooks"].([]any)
	for _, hook := range hooks {
		fields, _ := hook.(map[string]any)
		config, _ := fields["clientConfig"].(map[string]any)
		found, _, _ := unstructured.NestedFieldNoCopy(config, "service")
		service, _ := found.(map[string]any)
		if service["namespace"] != Namespace || service["name"] != Name {
			continue
		}
		service["port"] = int64(at.port())
		if len(at.CABundle) > 0 {
			config["caBundle"] = base64.StdEncoding.EncodeToString(at.CABundle)
		}
	}
}
