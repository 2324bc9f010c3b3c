package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// A visit is one request of a user who has logged in.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// user is who the cluster says that token belongs to.
	user, token string
	// project, kind and name come from the path.
	project, name string
	kind          *topology.Kind

	config *rest.Config
	client client.WithWatch
	kube   kubernetes.Interface
	// rights holds the answers to the access reviews made so far.
	rights map[string]error

	// status is that of the page, and problem says why what the visitor sent was refused.
	status  int
	problem string
	// address is where the page's updates come from, if it has any.
	address string
	// push, if it is set, takes the page in place of w.
	push     func(page []byte) error
	answered bool
}

func (v *visit) ctx() context.Context { return v.r.Context() }

// sent reports whether the visitor has sent the page's form, and is not just asking for it.
func (v *visit) sent() bool { return v.r.Method == http.MethodPost }

func (v *visit) refuse(err error) { v.status, v.problem = statusOf(err), err.Error() }

func (v *visit) base() string { return "/projects/" + v.project }

func (v *visit) goTo(parts ...string) error {
	v.answered = true
	http.Redirect(v.w, v.r, path.Join(parts...), http.StatusSeeOther)
	return nil
}

func refusal(code int32, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func badRequest(format string, args ...any) error {
	return refusal(http.StatusBadRequest, format, args...)
}

func (v *visit) notFound() error {
	return refusal(http.StatusNotFound, "There is nothing at this address.")
}

// get reads an object of the visit's project.
func (v *visit) get(name string, obj client.Object) error {
	return v.client.Get(v.ctx(), client.ObjectKey{Namespace: v.project, Name: name}, obj)
}

// list reads the objects of the visit's project.
func (v *visit) list(lists ...client.ObjectList) error { return v.listIn(v.project, lists...) }

// listIn reads several lists at once. An API that is not served has no objects, and neither has a kind that the
// visitor may not list, unless it is the first.
func (v *visit) listIn(namespace string, lists ...client.ObjectList) error {
	var group errgroup.Group
	for i, list := range lists {
		group.Go(func() error {
			err := v.client.List(v.ctx(), list, client.InNamespace(namespace))
			if meta.IsNoMatchError(err) || i > 0 && apierrors.IsForbidden(err) {
				return nil
			}
			return client.IgnoreNotFound(err)
		})
	}
	return group.Wait()
}

// change reads an object, and sends what edit does to it. If someone else writes in between, it starts again.
func change[T client.Object](v *visit, name string, obj T, edit func(T) error) error {
	obj.SetNamespace(v.project)
	obj.SetName(name)
	return object.Edit(v.ctx(), v.client, obj, func() error { return edit(obj) })
}

// post makes a request whose answer is of another kind than its body.
func (v *visit) post(path string, body, answer runtime.Object) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return v.decode(v.api().Post().AbsPath(path).Body(encoded).SetHeader("Content-Type", runtime.ContentTypeJSON), answer)
}

// decode asks for JSON, which the client can read without knowing the answer's kind.
func (v *visit) decode(request *rest.Request, answer runtime.Object) error {
	return request.SetHeader("Accept", runtime.ContentTypeJSON).Do(v.ctx()).Into(answer)
}

func (v *visit) api() rest.Interface { return v.kube.CoreV1().RESTClient() }

// apiPath is where the cluster serves the visit's object, or a subresource of it.
func (v *visit) apiPath(api schema.GroupVersion, resource, subresource string) string {
	return path.Join("/apis", api.String(), "namespaces", v.project, resource, v.name, subresource)
}

// events returns an object's latest events, newest first.
func (v *visit) events(obj client.Object) ([]corev1.Event, error) {
	var list corev1.EventList
	err := v.client.List(v.ctx(), &list, client.InNamespace(v.project), client.MatchingFields{"involvedObject.uid": string(obj.GetUID())})
	for i := range list.Items {
		if e := &list.Items[i]; e.LastTimestamp.IsZero() {
			e.LastTimestamp = e.CreationTimestamp
		}
	}

	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	slices.Reverse(list.Items)
	return list.Items[:min(len(list.Items), 8)], err
}
