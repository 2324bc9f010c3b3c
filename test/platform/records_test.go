package platform_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	userv1 "github.com/openshift/api/user/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
)

// The garbage collector takes a 404 for an owner as leave to delete its dependents.
// Not parallel: meanwhile the kind is of no use to other tests.
func TestUnservedRecordsAreUnavailableAndNeverMissing(t *testing.T) {
	c, ctx := cluster(t), t.Context()
	user := create(t, &userv1.User{ObjectMeta: metav1.ObjectMeta{Name: "kept"}})
	serve := func(on bool) {
		crd := userGroup.RecordKinds()[0].CRD()
		must(t, c.Client.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"replace","path":"/spec/versions/0/served","value":%t}]`, on))))
		testcluster.Eventually(t, func() error {
			if err := refresh(t, user); (err == nil) != on {
				return fmt.Errorf("served is %t, and get gives %w", on, err)
			}
			return nil
		})
	}
	serve(false)
	defer serve(true)
	_, watchErr := c.Client.Watch(ctx, &userv1.UserList{})
	for verb, err := range map[string]error{
		"get":    refresh(t, user),
		"list":   c.Client.List(ctx, &userv1.UserList{}),
		"watch":  watchErr,
		"create": c.Client.Create(ctx, &userv1.User{ObjectMeta: metav1.ObjectMeta{Name: "new"}}),
		"update": c.Client.Update(ctx, user),
		"delete": c.Client.Delete(ctx, user),
	} {
		if !apierrors.IsServiceUnavailable(err) {
			t.Errorf("%s gave %v, want 503", verb, err)
		}
	}
}

func TestDependentsFollowEachModeOfDeletion(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	ns := c.Namespace(t)
	deleteOwner := func(mode metav1.DeletionPropagation, finalizers ...string) (*routev1.Route, *corev1.ConfigMap) {
		owner := create(t, route(ns, strings.ToLower(string(mode))))
		child := create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: ns, Name: owner.Name, Finalizers: finalizers,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, routev1.GroupVersion.WithKind("Route"))},
		}})
		// The collector handles one kind's events in order: once it has taken
		// this dependent of nothing, it knows of the child.
		lost := child.DeepCopy()
		lost.ObjectMeta = metav1.ObjectMeta{Namespace: ns, GenerateName: "lost-", OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "none", UID: "none"}}}
		awaitGone(t, create(t, lost))
		must(t, c.Client.Delete(t.Context(), owner, client.PropagationPolicy(mode)))
		return owner, child
	}

	_, child := deleteOwner(metav1.DeletePropagationBackground)
	awaitGone(t, child)

	owner, child := deleteOwner(metav1.DeletePropagationOrphan)
	awaitGone(t, owner)
	if err := refresh(t, child); err != nil || len(child.OwnerReferences) != 0 {
		t.Errorf("the orphan has owners %v: %v", child.OwnerReferences, err)
	}

	owner, child = deleteOwner(metav1.DeletePropagationForeground, "test.example/hold")
	awaitTerminating(t, child)
	awaitTerminating(t, owner)
	release(t, child)
	awaitGone(t, owner)
	awaitGone(t, recordOf(owner))
}

func awaitTerminating(t *testing.T, obj client.Object) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		must(t, refresh(t, obj))
		if obj.GetDeletionTimestamp() == nil {
			return fmt.Errorf("%s is not being deleted", obj.GetName())
		}
		return nil
	})
}

func release(t *testing.T, obj client.Object) {
	t.Helper()
	must(t, cluster(t).Client.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
}

func TestDeletingANamespaceWaitsForFinalizers(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace(t)}}
	plain, held := create(t, route(ns.Name, "plain")), create(t, route(ns.Name, "held"))
	held.Finalizers = []string{"test.example/hold"}
	must(t, c.Client.Update(t.Context(), held))

	must(t, c.Client.Delete(t.Context(), ns))
	awaitGone(t, plain)
	awaitTerminating(t, recordOf(held))
	awaitTerminating(t, held)
	if err := c.Client.Create(t.Context(), route(ns.Name, "late")); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		t.Errorf("a create in a terminating namespace gave %v", err)
	}
	release(t, held)
	awaitGone(t, recordOf(held))
	awaitGone(t, ns)
}

func TestADamagedRecordSpoilsNothingElse(t *testing.T) {
	t.Parallel()
	c, ctx := cluster(t), t.Context()
	ns := c.Namespace(t)
	create(t, route(ns, "sound"))
	damage := func(name, data string) *routev1.Route {
		r := create(t, route(ns, name))
		rec := recordOf(r)
		must(t, refresh(t, rec))
		rec.Object["object"] = map[string]any{"name": name, "uid": string(r.UID), "data": data}
		must(t, clientAs(t, install.User).Update(ctx, rec))
		return r
	}
	damaged := []*routev1.Route{damage("cut", `{"kind":"Rou`), damage("empty", `{}`), damage("mistyped", `{"spec":7}`)}

	var list routev1.RouteList
	must(t, c.Client.List(ctx, &list, client.InNamespace(ns)))
	if len(list.Items) != 4 || records.Unreadable(&list.Items[3]) {
		t.Fatalf("listed %v", list.Items)
	}
	for i, was := range damaged {
		// With another UID, the garbage collector would delete what it owns.
		if got := &list.Items[i]; !records.Unreadable(got) || got.UID != was.UID || got.Name != was.Name {
			t.Errorf("%s is served as %v", was.Name, got)
		}
	}
	if err := c.Client.Status().Update(ctx, &list.Items[0]); !apierrors.IsBadRequest(err) {
		t.Errorf("writing the placeholder back gave %v", err)
	}
	must(t, c.Client.Update(ctx, route(ns, "empty")))
	must(t, c.Client.Delete(ctx, damaged[0]))
	got := strings.Join(strings.Fields(c.Session(t).OC("get", "routes", "-n", ns, "--no-headers")), " ")
	if want := "empty empty.test mistyped <unreadable> sound sound.test"; got != want {
		t.Errorf("oc prints %q, want %q", got, want)
	}
}

func TestQuotaCountsObjects(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	const count = "count/routes.route.openshift.io"
	ns := c.Namespace(t)
	quota := create(t, &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "one"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{count: resource.MustParse("1")}},
	})
	testcluster.Eventually(t, func() error {
		must(t, refresh(t, quota))
		if _, counted := quota.Status.Used[count]; !counted {
			// The controller may not have known the kind yet, and looks again only when limits change.
			quota.Spec.Hard[corev1.ResourcePods] = resource.MustParse(quota.ResourceVersion)
			return errors.Join(errors.New("the quota controller has not counted yet"), c.Client.Update(t.Context(), quota))
		}
		return nil
	})
	testcluster.Eventually(t, func() error { return c.Client.Create(t.Context(), route(ns, "first")) })
	testcluster.Eventually(t, func() error {
		if err := c.Client.Create(t.Context(), route(ns, "second"), client.DryRunAll); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "exceeded quota") {
			return fmt.Errorf("a create beyond the quota gave %w", err)
		}
		return nil
	})
	must(t, c.Client.Delete(t.Context(), route(ns, "first")))
	testcluster.Eventually(t, func() error { return c.Client.Create(t.Context(), route(ns, "second")) })
}

func TestEvenAnAdministratorCannotWriteRecords(t *testing.T) {
	t.Parallel()
	c, ctx := cluster(t), t.Context()
	rec := recordOf(create(t, route(c.Namespace(t), "web")))
	must(t, refresh(t, rec))
	forged := recordOf(route(rec.GetNamespace(), "forged"))
	forged.Object["object"] = rec.Object["object"]
	rec.SetLabels(map[string]string{"forged": "yes"})
	testcluster.Eventually(t, func() error {
		errs := []error{c.Client.Create(ctx, forged.DeepCopy(), client.DryRunAll), c.Client.Update(ctx, rec.DeepCopy(), client.DryRunAll), c.Client.Delete(ctx, rec, client.DryRunAll)}
		if slices.ContainsFunc(errs, func(err error) bool { return !apierrors.IsForbidden(err) }) {
			return fmt.Errorf("create, update and delete gave %v", errs)
		}
		return nil
	})
}

func TestRecordsAreNeverRateLimited(t *testing.T) {
	t.Parallel()
	user := create(t, &userv1.User{ObjectMeta: metav1.ObjectMeta{GenerateName: "unlimited-"}})
	config := rest.CopyConfig(cluster(t).Config)
	config.RateLimiter = flowcontrol.NewFakeNeverRateLimiter()
	c, err := records.NewClient(config)
	must(t, err)
	users := c.Storage(userGroup.RecordKinds()[0], func() records.Object { return &userv1.User{} })
	must(t, users.Get(t.Context(), records.KeyPrefix+"/"+user.Name, storage.GetOptions{}, &userv1.User{}))
	if limiter := seams.env.Load().Kube.CoreV1().RESTClient().GetRateLimiter(); limiter != nil {
		t.Errorf("the parts' clients are limited by %v", limiter)
	}
}
