package namespaces

import (
	"slices"
	"strings"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/slipway-project/slipway/internal/domain/project"
)

type set = map[string]string

func namespace(name string, labels, annotations set) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCluster(objects ...client.Object) client.Client {
	byName := func(obj client.Object) []string { return []string{obj.GetName()} }
	return fake.NewClientBuilder().WithObjects(objects...).WithIndex(&rbacv1.RoleBinding{}, metav1.ObjectNameField, byName).Build()
}

// synced is an informer whose store the test fills.
type synced struct{ cache.SharedIndexInformer }

func (synced) HasSynced() bool { return true }

// replica returns a Reconciler as one start of the platform has it.
func replica(t *testing.T, c client.Client, adoptAll bool) *Reconciler {
	pool, err := ParseUIDs("1000-1399/100")
	must(t, err)

	r := &Reconciler{Options: Options{Client: c, Home: "home", UIDs: pool, AdoptAll: adoptAll}}
	r.informer = synced{cache.NewSharedIndexInformer(&cache.ListWatch{}, &corev1.Namespace{}, 0, cache.Indexers{})}
	r.ranges, err = newAllocator(r.Options, r.informer, r.migrate)
	must(t, err)
	return r
}

func TestRangesAreSharedByNobodyAndFreedByDeletion(t *testing.T) {
	c := newCluster()
	replicas := []*Reconciler{replica(t, c, true), replica(t, c, true)}
	chosen := namespace("chosen", nil, set{securityv1.UIDRangeAnnotation: "1150/100"})
	for _, r := range replicas {
		must(t, r.informer.GetStore().Add(chosen))
		must(t, r.Ready(t.Context()))
	}

	// Neither replica has seen the other's namespace when it chooses.
	made := []*corev1.Namespace{namespace("a", nil, nil), namespace("b", nil, nil)}
	for i, want := range []string{"1000/100", "1300/100"} {
		must(t, replicas[i].ranges.assign(t.Context(), made[i]))
		if got := made[i].Annotations; got[securityv1.UIDRangeAnnotation] != want || got[securityv1.SupplementalGroupsAnnotation] != want {
			t.Errorf("namespace %d has %v, want %s", i, got, want)
		}
	}

	r, late := replicas[1], namespace("late", nil, nil)
	must(t, r.informer.GetStore().Add(made[0]))
	if err := r.ranges.assign(t.Context(), late); err == nil || !strings.Contains(err.Error(), "all 4 ranges") {
		t.Errorf("a full pool gives %v and %v", late.Annotations, err)
	}

	must(t, r.informer.GetStore().Delete(chosen))
	must(t, r.ranges.assign(t.Context(), late))
	if got := late.Annotations[securityv1.UIDRangeAnnotation]; got != "1100/100" {
		t.Errorf("after a deletion, the next range is %s", got)
	}
}

func TestBadPoolsAreRefused(t *testing.T) {
	for _, pool := range []string{"", "1000/10", "0-9999/100", "2000-1000/10", "1000-2000/0", "1000-1010/100", "2147483000-4000000000/1000"} {
		if _, err := ParseUIDs(pool); err == nil {
			t.Errorf("%q is accepted", pool)
		}
	}
}

func TestEachBlockHasItsOwnSELinuxLevel(t *testing.T) {
	got := []string{selinuxLevel(0), selinuxLevel(1), selinuxLevel(2), selinuxLevel(3), selinuxLevel(523775)}
	if want := []string{"s0:c1,c0", "s0:c2,c0", "s0:c2,c1", "s0:c3,c0", "s0:c1023,c1022"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLevelsFollowUnlessAnAdministratorSetThem(t *testing.T) {
	followed, chosen := namespace("a", nil, nil), namespace("b", set{psa.EnforceLevelLabel: "restricted"}, nil)
	for _, level := range []psa.Level{psa.LevelBaseline, psa.LevelPrivileged, psa.LevelBaseline} {
		setLevels(followed, level, level)
		setLevels(chosen, level, level)
		if followed.Labels[psa.EnforceLevelLabel] != string(level) || chosen.Labels[psa.EnforceLevelLabel] != "restricted" {
			t.Errorf("at %s the labels are %v and %v", level, followed.Labels, chosen.Labels)
		}
	}
}

func TestOldProjectsAreMigratedOnce(t *testing.T) {
	for adoptAll, plain := range map[bool]string{true: "baseline", false: ""} {
		c := newCluster(
			namespace("requested", nil, set{"openshift.io/requester": "alice"}),
			namespace("created", set{psa.EnforceLevelLabel: "privileged", psa.WarnLevelLabel: "baseline"}, nil),
			&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "created", Name: "system:deployers"}},
			namespace("current", set{project.Label: project.Project}, set{"openshift.io/requester": "alice"}),
			namespace("plain", nil, nil), namespace("default", nil, nil), namespace("kube-system", nil, nil),
		)
		must(t, replica(t, c, adoptAll).Ready(t.Context()))
		must(t, c.Create(t.Context(), namespace("later", nil, nil)))
		must(t, replica(t, c, adoptAll).Ready(t.Context()))

		var all corev1.NamespaceList
		must(t, c.List(t.Context(), &all))
		want := set{"requested": "baseline", "created": "privileged", "plain": plain}
		for _, ns := range all.Items {
			if got := ns.Labels[project.LegacyLabel]; got != want[ns.Name] || got != "" && !project.Is(&ns) {
				t.Errorf("adopting all: %t: %s has the labels %v", adoptAll, ns.Name, ns.Labels)
			}
		}
	}
}
