package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/internal/feature/images/metadata"
	"github.com/slipway-project/slipway/internal/kube/dialer"
)

var (
	errPolicy    = errors.New("refused")
	errPlainHTTP = errors.New("plain HTTP is used only for an import that is marked as insecure")
)

// Repository is a repository of another registry. It is for one goroutine.
type Repository struct {
	name      name.Repository
	transport http.RoundTripper
	// auths are the credentials that have not been refused. The puller uses the first.
	auths  []authn.Authenticator
	puller *remote.Puller
}

// Open returns the repository of a pull spec, if the policy allows it.
func (s *Session) Open(pullSpec string, insecure bool) (*Repository, error) {
	policy, err := s.policy()
	if err != nil {
		return nil, err
	}
	full := fullName(pullSpec)
	if err := policy.sources().Check(full); err != nil {
		return nil, fmt.Errorf("%w: %w", errPolicy, err)
	}
	logins, err := s.logins()
	if err != nil {
		return nil, err
	}
	r := &Repository{transport: s.secure, auths: authenticators(logins, full)}
	var options []name.Option
	if insecure || registrysources.InScope(policy.sources().Insecure, full) {
		r.transport, options = s.insecure, []name.Option{name.Insecure}
	}
	host, path, _ := strings.Cut(full, "/")
	registry, err := name.NewRegistry(host, options...)
	r.name = registry.Repo(path)
	return r, err
}

// try calls do with each of the credentials in turn, until one is not refused.
func try[T any](r *Repository, do func(*remote.Puller) (T, error)) (result T, err error) {
	for {
		if r.puller == nil {
			r.puller, err = remote.NewPuller(remote.WithTransport(r.transport), remote.WithAuth(r.auths[0]), remote.WithUserAgent("slipway"),
				// The caller backs off, and shows why.
				remote.WithRetryPredicate(func(error) bool { return false }), remote.WithRetryStatusCodes())
			if err != nil {
				return result, err
			}
		}
		result, err = do(r.puller)
		if code := statusCode(err); len(r.auths) == 1 || code != http.StatusUnauthorized && code != http.StatusForbidden {
			return result, err
		}
		r.auths, r.puller = r.auths[1:], nil
	}
}

func statusCode(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

func (r *Repository) reference(tagOrDigest string) name.Reference {
	if strings.Contains(tagOrDigest, ":") {
		return r.name.Digest(tagOrDigest)
	}
	return r.name.Tag(tagOrDigest)
}

func (r *Repository) manifest(ctx context.Context, tagOrDigest string) (*metadata.Manifest, error) {
	found, err := try(r, func(p *remote.Puller) (*remote.Descriptor, error) { return p.Get(ctx, r.reference(tagOrDigest)) })
	if err != nil {
		return nil, err
	}
	if len(found.Manifest) > metadata.MaxSize {
		return nil, fmt.Errorf("%w: its manifest is too large", metadata.ErrInvalid)
	}
	return metadata.Parse(found.Manifest)
}

// Manifest implements metadata.Source.
func (r *Repository) Manifest(ctx context.Context, id digest.Digest) (*metadata.Manifest, error) {
	m, err := r.manifest(ctx, id.String())
	if err == nil && m.Digest != id {
		return nil, fmt.Errorf("%w: manifest %s does not match its digest", metadata.ErrInvalid, id)
	}
	return m, err
}

// Config implements metadata.Source.
func (r *Repository) Config(ctx context.Context, id digest.Digest) ([]byte, error) {
	blob, err := r.Blob(ctx, id)
	if err != nil {
		return nil, err
	}
	defer func() { _ = blob.Close() }()
	content, err := io.ReadAll(io.LimitReader(blob, metadata.MaxSize+1))
	if len(content) > metadata.MaxSize {
		return nil, fmt.Errorf("%w: its configuration is too large", metadata.ErrInvalid)
	}
	return content, err
}

// Blob opens a layer or a configuration. Reading it to its end fails if it does not match its digest.
func (r *Repository) Blob(ctx context.Context, id digest.Digest) (io.ReadCloser, error) {
	return try(r, func(p *remote.Puller) (io.ReadCloser, error) {
		layer, err := p.Layer(ctx, r.name.Digest(id.String()))
		if err != nil {
			return nil, err
		}
		return layer.Compressed()
	})
}

// HasBlob returns an error unless the repository would serve a blob.
func (r *Repository) HasBlob(ctx context.Context, id digest.Digest) error {
	_, err := try(r, func(p *remote.Puller) (int64, error) {
		layer, err := p.Layer(ctx, r.name.Digest(id.String()))
		if err != nil {
			return 0, err
		}
		return layer.Size()
	})
	return err
}

// Tags lists the repository's tags.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	return try(r, func(p *remote.Puller) ([]string, error) { return p.List(ctx, r.name) })
}

// Explain turns an error about pullSpec into an API status. It repeats nothing
// of what a server answered, since the server may not be a registry at all.
func Explain(pullSpec string, err error) error {
	if err == nil {
		return nil
	}
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonInternalError, Message: err.Error()}
	lookup, _ := errors.AsType[*net.DNSError](err)
	switch code := statusCode(err); {
	case code == http.StatusNotFound:
		status.Code, status.Reason, status.Message = http.StatusNotFound, metav1.StatusReasonNotFound, "the registry has no such image"
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		status.Code, status.Reason = http.StatusUnauthorized, metav1.StatusReasonUnauthorized
		status.Message = "the registry refused access; if the image exists, add a pull secret for it to the project"
	case code != 0:
		status.Message = fmt.Sprintf("the registry answered %d %s", code, http.StatusText(code))
	case errors.Is(err, errPolicy) || errors.Is(err, dialer.ErrDenied):
		status.Code, status.Reason = http.StatusForbidden, metav1.StatusReasonForbidden
	case errors.Is(err, metadata.ErrTooLarge):
		status.Code, status.Reason = http.StatusRequestEntityTooLarge, metav1.StatusReasonRequestEntityTooLarge
	case errors.Is(err, errOffline):
		status.Code, status.Reason, status.Message = http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, errOffline.Error()
	case lookup != nil:
		status.Message = "the name " + lookup.Name + " could not be resolved"
	case errors.Is(err, context.DeadlineExceeded):
		status.Code, status.Reason, status.Message = http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "the registry did not answer in time"
	}
	status.Message = fmt.Sprintf("%s: %.500s", pullSpec, status.Message)
	return &apierrors.StatusError{ErrStatus: status}
}
