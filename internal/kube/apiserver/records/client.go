package records

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/rest"
)

// Client reaches the records of every kind.
type Client struct {
	rest rest.Interface
}

// NewClient connects to the cluster that holds the records. It is never rate
// limited: each of its requests serves one that the cluster has already let in.
func NewClient(config *rest.Config) (*Client, error) {
	gv := schema.GroupVersion{Group: Group, Version: Version}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, gv)

	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.APIPath, config.GroupVersion = "/apis", &gv
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making the record client: %w", err)
	}
	return &Client{rest: client}, nil
}

func (s *Storage) request(verb string, at location) *rest.Request {
	req := s.client.rest.Verb(verb).NamespaceIfScoped(at.namespace, at.namespace != "").Resource(s.kind.Records().Resource)
	if at.name != "" {
		req = req.Name(recordName(at.name))
	}
	return req
}

func (s *Storage) selecting(namespace string, opts *metav1.ListOptions) *rest.Request {
	return s.request(http.MethodGet, location{namespace: namespace}).
		SpecificallyVersionedParams(opts, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// call sends body, if any, and reads the answer into out, if any. The request concerns the object at at.
func (s *Storage) call(ctx context.Context, req *rest.Request, at location, body, out any) error {
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return fmt.Errorf("encoding a record: %w", err)
		}
		req = req.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(data)
	}
	result := req.Do(ctx)
	if err := result.Error(); err != nil {
		return s.translate(err, at)
	}
	if out == nil {
		return nil
	}
	data, _ := result.Raw()
	if err := json.Unmarshal(data, out); err != nil {
		return s.unavailable(err)
	}
	return nil
}

// translate turns the cluster's answer about a record into one about its object.
func (s *Storage) translate(err error, at location) error {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return s.unavailable(err)
	}
	var about metav1.StatusDetails
	if details := answer.Status().Details; details != nil && !apierrors.IsUnexpectedServerError(err) {
		about = *details
	}
	namesRecord := at.name != "" && about.Group == Group && about.Name == recordName(at.name)
	switch {
	case apierrors.IsNotFound(err) && namesRecord:
		return storage.NewKeyNotFoundError(at.name, 0)
	case apierrors.IsNotFound(err) && about.Kind == "namespaces":
		return err
	case apierrors.IsAlreadyExists(err):
		return storage.NewKeyExistsError(at.name, 0)
	case apierrors.IsConflict(err):
		return storage.NewResourceVersionConflictsError(at.name, 0)
	case apierrors.IsInvalid(err) && about.Kind == "ListOptions",
		apierrors.HasStatusCause(err, "NamespaceTerminating"),
		apierrors.IsBadRequest(err), apierrors.IsResourceExpired(err), apierrors.IsGone(err),
		apierrors.IsRequestEntityTooLargeError(err), apierrors.IsTooManyRequests(err), apierrors.IsTimeout(err):
		return err
	}
	// Above all, this covers the 404 for records that are not being served. The
	// garbage collector would believe it, and delete what the objects own.
	return s.unavailable(err)
}

func (s *Storage) unavailable(err error) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf("the storage of %s objects (%s) is not available: %v",
		s.kind.Kind, s.kind.Records().GroupResource(), err))
}
