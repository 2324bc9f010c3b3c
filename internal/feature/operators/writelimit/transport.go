package writelimit

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/fnv"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// ChangeNote is the annotation in which an operator dates its write. It differs each time, so writes are compared without it.
const ChangeNote = "slipway.internal/observed-change"

type writerKey struct{}

type writer struct {
	limiter *Limiter
	name    string
}

// Context puts the writes that are made with it, through a Transport, on the named writer's account.
func (p *Limiter) Context(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, writerKey{}, writer{p, name})
}

// Transport limits the updates and patches whose context comes from Limiter.Context.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPut && r.Method != http.MethodPatch {
		return t.next.RoundTrip(r)
	}
	w, limited := r.Context().Value(writerKey{}).(writer)
	if !limited {
		return t.next.RoundTrip(r)
	}
	object := target{w.name, r.URL.Path}
	watched, err := w.limiter.admit(object)
	if err != nil {
		return refuse(r, err)
	}
	response, err := t.next.RoundTrip(r)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return response, err // Controllers back off from failures by themselves.
	}
	var result uint64
	if watched {
		body, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil {
			return nil, err
		}
		response.Body, result = io.NopCloser(bytes.NewReader(body)), fingerprint(body, strings.HasSuffix(object.path, "/status"))
	}
	w.limiter.charge(object, result)
	return response, nil
}

// refuse answers as a busy server would. Waiting instead would hold a worker, and with it other objects.
func refuse(r *http.Request, reason error) (*http.Response, error) {
	if r.Body != nil {
		_ = r.Body.Close()
	}
	status := apierrors.NewTooManyRequests(reason.Error(), 0).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Request: r, StatusCode: http.StatusTooManyRequests,
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

// fingerprint stands for an object, less what changes merely because it is written. It is zero for what is no object.
func fingerprint(body []byte, withStatus bool) uint64 {
	var fields map[string]any
	if json.Unmarshal(body, &fields) != nil { // Kubernetes' own kinds come as protobuf.
		obj, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		if err == nil {
			fields, err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		}
		if err != nil {
			return 0
		}
	}
	if fields["kind"] == "PartialObjectMetadata" { // It does not show what was written.
		return 0
	}
	for _, name := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(fields, "metadata", name)
	}
	unstructured.RemoveNestedField(fields, "metadata", "annotations", ChangeNote)
	if !withStatus {
		delete(fields, "status")
	}
	sum := fnv.New64a()
	if json.NewEncoder(sum).Encode(fields) != nil {
		return 0
	}
	return sum.Sum64()
}
