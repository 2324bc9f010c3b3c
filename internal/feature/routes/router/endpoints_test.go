package router

import (
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

func decode[T any](text string) *T {
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		panic(err)
	}
	return &value
}

func podAt(namespace, name, ip string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Status:     corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: ip}}, HostIPs: []corev1.HostIP{{IP: "node"}}},
	}
}

func TestWhichEndpointsARouteMayUse(t *testing.T) {
	deleted := podAt(namespace, "deleted", "deleted")
	deleted.DeletionTimestamp = new(metav1.Now())
	cluster := snapshot{pods: []*corev1.Pod{podAt(namespace, "own", "own"), deleted, podAt("other", "foreign", "foreign")}}

	const stopping = "conditions: {ready: false, serving: true, terminating: true}"
	for name, row := range map[string]struct {
		namespace, port, endpoints, want string
		settling                         bool
	}{
		"no port means all":          {namespace, "", "{addresses: [own]}", "own:8080 own:9090", false},
		"by name":                    {namespace, "admin", "{addresses: [own]}", "own:9090", false},
		"by the pods' number":        {namespace, "9090", "{addresses: [own]}", "own:9090", false},
		"by the service's number":    {namespace, "90", "{addresses: [own]}", "own:9090", false},
		"no such port":               {namespace, "none", "{addresses: [own]}", "", false},
		"ready ones come first":      {namespace, "web", "{addresses: [a], " + stopping + "}, {addresses: [b]}, {addresses: [c], conditions: {ready: false}}", "b:8080", false},
		"then those that stop":       {namespace, "web", "{addresses: [deleted], targetRef: {kind: Pod, name: deleted}, " + stopping + "}", "deleted:8080", false},
		"a deletion is seen at once": {namespace, "web", "{addresses: [deleted], targetRef: {kind: Pod, name: deleted}}", "", true},
		"outside the cluster":        {namespace, "web", "{addresses: [outside]}", "outside:8080", false},
		"another project's":          {namespace, "web", "{addresses: [foreign]}, {addresses: [node]}, {addresses: [cluster-ip]}", "", false},
		"a stale address":            {namespace, "web", "{addresses: [foreign], targetRef: {kind: Pod, namespace: other, name: foreign}}", "", true},
		"the platform's own":         {"openshift-image-registry", "web", "{addresses: [node]}", "node:8080", false},
	} {
		service := decode[corev1.Service]("{spec: {clusterIPs: [cluster-ip], ports: [{name: web, port: 80}, {name: admin, port: 90}]}}")
		slice := decode[discoveryv1.EndpointSlice]("{ports: [{name: admin, port: 9090}, {name: web, port: 8080}, {name: dns, port: 53, protocol: UDP}], endpoints: [" + row.endpoints + "]}")
		service.Namespace, slice.Namespace = row.namespace, row.namespace
		cluster.services, cluster.slices = []*corev1.Service{service}, []*discoveryv1.EndpointSlice{slice}

		var port *routev1.RoutePort
		if row.port != "" {
			port = &routev1.RoutePort{TargetPort: intstr.Parse(row.port)}
		}
		found := newIndex(cluster).endpoints(types.NamespacedName{Namespace: row.namespace}, port)
		if strings.Join(found.addresses, " ") != row.want || found.settling != row.settling {
			t.Errorf("%s: got %+v, want %q", name, found, row.want)
		}
	}
}

func TestARouteTakesNoNameFromOtherProjects(t *testing.T) {
	r := newRig(t)
	r.domain, r.pods = "apps.example", []*corev1.Pod{podAt(namespace, "a", "own"), podAt("other", "a", "foreign"), podAt(namespace, "b", "node")}
	r.route("host: git.example, to: {name: web}")
	r.route("host: shop.localhost, to: {name: web}")

	for lookup, want := range map[[2]string]bool{
		{"any.apps.example", "foreign"}: true, {"shop.localhost", "foreign"}: true, {"git.example", "own"}: true,
		{"git.example", "foreign"}: false, {"git.example", "node"}: false, {"other.example", "own"}: false,
	} {
		if got := r.table.Load().resolves(lookup[0], lookup[1]); got != want {
			t.Errorf("%v: got %v", lookup, got)
		}
	}
}
