// Package admission is the webhook that completes and checks the specs of catalog objects. It does
// what a CRD's own rules cannot: all that depends on who is asking, or on other objects.
package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/google/uuid"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/access"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

// Path is where the webhook's configuration expects it.
const Path = "/webhooks/servicecatalog"

// New returns the webhook. It reads classes and plans from cache.
func New(live client.Client, cache client.Reader) http.Handler {
	return &webhook.Webhook{Handler: webhook.HandlerFunc(func(ctx context.Context, req webhook.Request) webhook.Response {
		r := &review{live: live, cache: cache, creating: req.Operation == admissionv1.Create, user: userOf(req)}
		admitted, err := r.admit(ctx, req)
		if problem, ok := errors.AsType[*status.Problem](err); ok {
			return webhook.Denied(problem.Message)
		}
		if err != nil {
			return webhook.Errored(http.StatusServiceUnavailable, err) // It is no verdict on the request.
		}
		return webhook.PatchResponseFromRaw(req.Object.Raw, admitted).WithWarnings(r.warnings...)
	})}
}

// A review is the admission of one write.
type review struct {
	live     client.Client
	cache    client.Reader
	creating bool
	user     *sc.UserInfo
	warnings []string
}

func refuse(format string, args ...any) error { return status.Problemf("", format, args...) }

func userOf(req webhook.Request) *sc.UserInfo {
	user := &sc.UserInfo{Username: req.UserInfo.Username, UID: req.UserInfo.UID, Groups: req.UserInfo.Groups, Extra: map[string][]string{}}
	for key, values := range req.UserInfo.Extra {
		user.Extra[key] = values
	}
	return user
}

// admit returns the object as it is to be stored. For a create, the old object is an empty one.
func (r *review) admit(ctx context.Context, req webhook.Request) ([]byte, error) {
	blank, err := r.live.Scheme().New(sc.GroupVersion.WithKind(req.Kind.Kind))
	if err != nil {
		return nil, err
	}
	obj, old := blank.(client.Object), blank.DeepCopyObject().(client.Object)
	if err := json.Unmarshal(req.Object.Raw, obj); err != nil {
		return nil, refuse("%v", err)
	}
	if !r.creating {
		if err := json.Unmarshal(req.OldObject.Raw, old); err != nil {
			return nil, fmt.Errorf("decoding the stored object: %w", err)
		}
	}
	obj.SetNamespace(req.Namespace)
	switch obj := obj.(type) {
	case *sc.ServiceInstance:
		err = r.instance(ctx, obj, old.(*sc.ServiceInstance))
	case *sc.ServiceBinding:
		err = r.binding(ctx, obj, old.(*sc.ServiceBinding))
	case sc.Broker:
		err = r.broker(ctx, obj, old.(sc.Broker))
	case sc.Offering:
		obj.SetLabels(labels.Merge(obj.GetLabels(), offering.LookupLabels(obj)))
	}
	if err != nil {
		return nil, err
	}
	if r.creating {
		untrack(obj)
	}
	return json.Marshal(obj)
}

// untrack leaves off field tracking until an object is first applied on the server's side, as
// Kubernetes does for any object that has none. The API server otherwise spends much of each
// status write on a record that only such an apply reads.
func untrack(obj client.Object) {
	applied := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if !slices.ContainsFunc(obj.GetManagedFields(), applied) {
		obj.SetManagedFields(nil)
	}
}

// keepIdentity gives an instance or binding its id and its finalizer, and undoes any edit of its
// user. A manifest that replaces an object has none of these, and must not make it lose them.
func (r *review) keepIdentity(obj client.Object, spec, old *sc.RequestSpec) error {
	if (r.creating || spec.ExternalID == "") && obj.GetDeletionTimestamp() == nil {
		controllerutil.AddFinalizer(obj, sc.Finalizer)
	}
	spec.ExternalID, spec.UserInfo = cmp.Or(spec.ExternalID, old.ExternalID, uuid.NewString()), old.UserInfo
	// It becomes a part of a URL's path, which some servers decode before they split it.
	if !validID.MatchString(spec.ExternalID) {
		return refuse("spec.externalID must start with a letter or digit, and hold only those and '-', '.', '_' and '~'")
	}
	return nil
}

// checkParameters refuses at once what the controller would only hold up.
func checkParameters(spec *sc.RequestSpec) error {
	if spec.Parameters == nil {
		return nil
	}
	return parameters.CheckSize(spec.Parameters.Raw)
}

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._~-]*$`)

// keepCount keeps a counter of requests from being reset by a manifest that does not name it.
func keepCount(field string, count *int64, old int64) error {
	if *count = cmp.Or(*count, old); *count < old {
		return refuse("spec.%s can only be raised; it is %d", field, old)
	}
	return nil
}

func (r *review) mayRead(ctx context.Context, secrets ...client.ObjectKey) error {
	for _, secret := range secrets {
		if err := access.ReadSecret(ctx, r.live, r.user, secret); err != nil {
			return err
		}
	}
	return nil
}
