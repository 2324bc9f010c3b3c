package platform_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	routev1 "github.com/openshift/api/route/v1"
	userv1 "github.com/openshift/api/user/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const manifest = `
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: web}
spec: {host: %s, to: {kind: Service, name: web}}
`

func TestOCWorksOnAStoredKind(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	oc, ns := c.Session(t), "--namespace="+c.Namespace(t)
	for _, step := range []struct{ host, command, want string }{
		{"a.test", "apply -f -", "created"},
		{"a.test", "apply -f -", "unchanged"},
		{"b.test", "apply -f -", "configured"},
		{"c.test", "apply --server-side --force-conflicts -f -", "serverside-applied"},
		{"d.test", "replace -f -", "replaced"},
		{"e.test", "replace --dry-run=server -f -", "replaced (server dry run)"},
		{"", `patch route web -p {"spec":{"path":"/x"}}`, "patched"},
		{"", "get rt", "NAME   HOST\nweb    d.test\n"},
		{"", "get all -o name", "route.route.openshift.io/web"},
		{"", "explain route.spec.host", "host is an alias/DNS"},
		{"", "explain route.spec.host --output=plaintext-openapiv2", "host is an alias/DNS"},
		{"", "delete route web", "deleted"},
	} {
		if got := oc.OCWithInput(fmt.Sprintf(manifest, step.host), append(strings.Fields(step.command), ns)...); !strings.Contains(got, step.want) {
			t.Fatalf("oc %s printed %q, want %q", step.command, got, step.want)
		}
	}
}

func TestTheStoredFormatHoldsStill(t *testing.T) {
	t.Parallel()
	r := route(cluster(t).Namespace(t), "web")
	r.Labels = map[string]string{"app": "web"}
	rec := recordOf(create(t, r))
	must(t, refresh(t, rec))
	stored, _ := rec.Object["object"].(map[string]any)
	data, _ := stored["data"].(string)
	if len(stored) != 3 || stored["name"] != "web" || stored["uid"] != string(r.UID) ||
		!strings.HasPrefix(data, `{"kind":"Route","apiVersion":"route.openshift.io/v1","metadata":{"name":"web",`) {
		t.Errorf("stored as %v", stored)
	}
	if rec.GetResourceVersion() != r.ResourceVersion || !cmp.Equal(rec.GetLabels(), r.Labels) {
		t.Errorf("the record has version %s and labels %v; the object %s and %v", rec.GetResourceVersion(), rec.GetLabels(), r.ResourceVersion, r.Labels)
	}
}

func TestWritesKeepTheUsualPromises(t *testing.T) {
	t.Parallel()
	c, ctx := cluster(t), t.Context()
	ns := c.Namespace(t)
	r := create(t, route(ns, "web"))
	stale := r.DeepCopy()

	must(t, c.Client.Update(ctx, r))
	if r.ResourceVersion != stale.ResourceVersion {
		t.Error("an update that changed nothing was written")
	}
	r.Spec.Host, r.Status.Ingress = "ignored.test", []routev1.RouteIngress{{Host: "seen.test"}}
	must(t, c.Client.Status().Update(ctx, r))
	if r.Spec.Host != "web.test" || len(r.Status.Ingress) != 1 {
		t.Errorf("a status update left %+v", r)
	}
	invalid := route(ns, "invalid")
	invalid.Spec.Host = ""
	for _, refusal := range []struct {
		what string
		is   func(error) bool
		err  error
	}{
		{"a stale update", apierrors.IsConflict, c.Client.Update(ctx, stale)},
		{"a stale delete", apierrors.IsConflict, c.Client.Delete(ctx, r, client.Preconditions{ResourceVersion: &stale.ResourceVersion})},
		{"a second create", apierrors.IsAlreadyExists, c.Client.Create(ctx, route(ns, "web"))},
		{"an invalid create", apierrors.IsInvalid, c.Client.Create(ctx, invalid)},
		{"a create in no namespace", apierrors.IsNotFound, c.Client.Create(ctx, route("nowhere", "web"))},
		{"an update of nothing", apierrors.IsNotFound, c.Client.Update(ctx, route(ns, "nothing"))},
		{"a delete of nothing", apierrors.IsNotFound, c.Client.Delete(ctx, route(ns, "nothing"))},
		{"a stranger's list", apierrors.IsForbidden, clientAs(t, "stranger").List(ctx, &routev1.RouteList{})},
		{"an unknown selector", apierrors.IsBadRequest, c.Client.List(ctx, &routev1.RouteList{}, client.MatchingFields{"spec.path": "/"})},
	} {
		if !refusal.is(refusal.err) {
			t.Errorf("%s gave %v", refusal.what, refusal.err)
		}
	}
}

func TestRacingPatchesAreAllKept(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	r := create(t, route(c.Namespace(t), "web"))
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{"l%d":"x"}}}`, i))
			if err := c.Client.Patch(t.Context(), r.DeepCopy(), patch); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	must(t, refresh(t, r))
	if len(r.Labels) != 12 {
		t.Errorf("kept %v of 12 labels", r.Labels)
	}
}

func TestListsPageAndSelect(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	ns := c.Namespace(t)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		r := route(ns, name)
		r.Labels = map[string]string{"vowel": fmt.Sprint(name == "a" || name == "e")}
		create(t, r)
	}
	for want, selector := range map[string]client.ListOption{
		"abcde": client.MatchingLabels{},
		"ae":    client.MatchingLabels{"vowel": "true"},
		"d":     client.MatchingFields{"spec.host": "d.test"},
		"b":     client.MatchingFields{"metadata.name": "b"},
		"":      client.MatchingFields{"metadata.name": "z"},
	} {
		var got strings.Builder
		for page, first := (routev1.RouteList{}), true; first || page.Continue != ""; first = false {
			must(t, c.Client.List(t.Context(), &page, client.InNamespace(ns), selector, client.Limit(2), client.Continue(page.Continue)))
			if len(page.Items) > 2 {
				t.Errorf("a page of 2 holds %d", len(page.Items))
			}
			for _, r := range page.Items {
				got.WriteString(r.Name)
			}
		}
		if got.String() != want {
			t.Errorf("%v selects %q, want %q", selector, got.String(), want)
		}
	}
}

func TestNamesThatNoCustomResourceMayHave(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	for _, name := range []string{"Ann Lee@example.test", "sha256:0a", "sha256~Xy_", strings.Repeat("x", 300)} {
		user := create(t, &userv1.User{ObjectMeta: metav1.ObjectMeta{Name: name}})
		user.FullName = "changed"
		must(t, c.Client.Update(t.Context(), user))
		var found userv1.UserList
		must(t, c.Client.List(t.Context(), &found, client.MatchingFields{"metadata.name": name}))
		if !slices.ContainsFunc(found.Items, func(u userv1.User) bool { return u.Name == name && u.FullName == "changed" }) {
			t.Errorf("%q is listed as %v", name, found.Items)
		}
		must(t, c.Client.Delete(t.Context(), user))
		awaitGone(t, user)
	}
}

// story reads n events, leaving out the bookmarks that say nothing.
func story(t *testing.T, w watch.Interface, n int) string {
	t.Helper()
	var told []string
	for event := range w.ResultChan() {
		r, ok := event.Object.(*routev1.Route)
		switch {
		case !ok:
			t.Fatalf("after %v came %v", told, event)
		case event.Type != watch.Bookmark:
			told = append(told, fmt.Sprint(event.Type, " ", r.Name))
		case r.Annotations[metav1.InitialEventsAnnotationKey] == "true":
			told = append(told, "synced")
		}
		if len(told) == n {
			break
		}
	}
	return strings.Join(told, ", ")
}

func watchRoutes(t *testing.T, ns string, opts metav1.ListOptions, more ...client.ListOption) watch.Interface {
	t.Helper()
	opts.TimeoutSeconds = new(int64(180))
	w, err := cluster(t).Client.Watch(t.Context(), &routev1.RouteList{}, append(more, &client.ListOptions{Namespace: ns, Raw: &opts})...)
	must(t, err)
	t.Cleanup(w.Stop)
	return w
}

func TestWatchListTellsInformersThatTheyHaveSynced(t *testing.T) {
	t.Parallel()
	ns := cluster(t).Namespace(t)
	old := create(t, route(ns, "old"))

	// An informer names a version when it lists again. With none, kube-apiserver sends initial events even unasked.
	var watches []watch.Interface
	for _, version := range []string{"", old.ResourceVersion} {
		w := watchRoutes(t, ns, metav1.ListOptions{
			ResourceVersion: version, SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
		})
		if got := story(t, w, 2); got != "ADDED old, synced" {
			t.Fatalf("from version %q: %s", version, got)
		}
		watches = append(watches, w)
	}

	create(t, route(ns, "new"))
	for _, w := range watches {
		if got := story(t, w, 1); got != "ADDED new" {
			t.Fatal(got)
		}
	}
}

func TestAResumedWatchFollowsAFieldSelector(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	ns := c.Namespace(t)
	in, out := create(t, route(ns, "in")), create(t, route(ns, "out"))
	from := out.ResourceVersion
	for _, change := range []struct {
		route      *routev1.Route
		host, path string
	}{{out, "elsewhere.test", ""}, {in, "in.test", "/x"}, {out, "in.test", ""}, {in, "gone.test", ""}} {
		change.route.Spec.Host, change.route.Spec.Path = change.host, change.path
		must(t, c.Client.Update(t.Context(), change.route))
	}
	must(t, c.Client.Delete(t.Context(), in))
	must(t, c.Client.Delete(t.Context(), out))
	w := watchRoutes(t, ns, metav1.ListOptions{ResourceVersion: from}, client.MatchingFields{"spec.host": "in.test"})
	if got := story(t, w, 4); got != "MODIFIED in, ADDED out, DELETED in, DELETED out" {
		t.Fatal(got)
	}
}
