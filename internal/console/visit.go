package console

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A visit is one request of a user who has logged in.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// user is who the cluster says that token belongs to.
	user, token string
	// project and name come from the path.
	project, name string
	client        client.WithWatch
	kube          kubernetes.Interface
	rights        map[string]bool

	// status is that of the page, and problem says why what the visitor sent was refused.
	status  int
	problem string
	// address is where the page's updates come from, if it has any.
	address string
	// push, if it is set, takes the page in place of w.
	push func(page []byte) error
}

type handler func(*visit) error

// action serves a form of the page above it in the path. It returns to that page, which tells of a refusal.
func action(do, page handler) handler {
	return func(v *visit) error {
		v.address = path.Dir(v.r.URL.Path)
		if err := do(v); err != nil {
			v.refuse(err)
			return page(v)
		}
		return v.goTo(v.address)
	}
}

func (v *visit) refuse(err error) { v.status, v.problem = statusOf(err), err.Error() }

func (v *visit) base() string { return "/projects/" + v.project }

func (v *visit) goTo(parts ...string) error {
	http.Redirect(v.w, v.r, path.Join(parts...), http.StatusSeeOther)
	return nil
}

func (v *visit) notFound() error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusNotFound, Message: "There is nothing at this address."}}
}

// get reads an object of the visit's project.
func (v *visit) get(name string, obj client.Object) error {
	return v.client.Get(v.r.Context(), client.ObjectKey{Namespace: v.project, Name: name}, obj)
}

// list reads the objects of the visit's project. An API that is not served has none.
func (v *visit) list(lists ...client.ObjectList) error {
	var group errgroup.Group
	for _, list := range lists {
		group.Go(func() error {
			if err := v.client.List(v.r.Context(), list, client.InNamespace(v.project)); !meta.IsNoMatchError(err) {
				return client.IgnoreNotFound(err)
			}
			return nil
		})
	}
	return group.Wait()
}

// patch sends what change does to obj.
func (v *visit) patch(obj client.Object, change func() error, opts ...client.MergeFromOption) error {
	before, _ := obj.DeepCopyObject().(client.Object)
	if err := change(); err != nil {
		return err
	}
	return v.client.Patch(v.r.Context(), obj, client.MergeFromWithOptions(before, opts...))
}

// post makes a request whose answer is of another kind than its body.
func (v *visit) post(path string, body, answer runtime.Object) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	result := v.kube.CoreV1().RESTClient().Post().AbsPath(path).Body(encoded).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Do(v.r.Context())
	if err := result.Error(); err != nil {
		return err
	}
	raw, _ := result.Raw()
	return json.Unmarshal(raw, answer)
}

// events returns an object's latest events, newest first.
func (v *visit) events(obj client.Object) ([]corev1.Event, error) {
	var list corev1.EventList
	err := v.client.List(v.r.Context(), &list, client.InNamespace(v.project), client.MatchingFields{"involvedObject.uid": string(obj.GetUID())})
	for i := range list.Items {
		if e := &list.Items[i]; e.LastTimestamp.IsZero() {
			e.LastTimestamp = e.CreationTimestamp
		}
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	slices.Reverse(list.Items)
	return list.Items[:min(len(list.Items), 8)], err
}

// may only decides whether a control is shown. The cluster guards what it does.
func (v *visit) may(namespace, verb, resource string) bool {
	key := path.Join(namespace, verb, resource)
	if allowed, known := v.rights[key]; known || v.user == "" {
		return allowed
	}
	r := schema.ParseGroupResource(resource)
	asked := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: r.Group}
	asked.Resource, asked.Subresource, _ = strings.Cut(r.Resource, "/")
	review, err := v.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(v.r.Context(),
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}, metav1.CreateOptions{})
	if err != nil {
		return false
	}
	v.rights[key] = review.Status.Allowed
	return review.Status.Allowed
}
