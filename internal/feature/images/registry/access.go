package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/slipway-project/slipway/internal/domain/accesstoken"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/images/pullsecret"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

const (
	rememberUser = 10 * time.Second
	howToLogIn   = "log in with any user name, and a cluster token as the password"
)

var (
	route       = regexp.MustCompile(`^/v2/(.+)/(manifests/[^/]+|tags/list|blobs/uploads/[^/]*|blobs/[^/]+)$`)
	errStranger = errors.New("unknown credentials")
)

// caller is who is asking.
type caller struct {
	user.Info

	// pullOnly is set for the credentials that pods are given.
	pullOnly bool
}

// ServeHTTP lets through to distribution only what the cluster allows.
func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch who, err := r.authenticate(req); {
	case errors.Is(err, errStranger):
		refuse(w, errcode.ErrorCodeUnauthorized, howToLogIn)
	case err != nil:
		refuse(w, errcode.ErrorCodeUnavailable, "checking your credentials: %v", err)
	default:
		r.serve(w, req, who)
	}
}

// ServeAs is ServeHTTP for a request whose sender the caller has identified.
func (r *Registry) ServeAs(w http.ResponseWriter, req *http.Request, who user.Info) {
	r.serve(w, req, caller{Info: who})
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request, who caller) {
	parts := route.FindStringSubmatch(req.URL.Path)
	uploading := parts != nil && strings.HasPrefix(parts[2], "blobs/uploads/")
	switch {
	case req.URL.Path == "/v2/":
		r.app.ServeHTTP(w, req)
	case req.URL.Path == "/v2/_catalog" || req.Method == http.MethodDelete && parts != nil && !uploading:
		refuse(w, errcode.ErrorCodeUnsupported, "list and delete images through their image streams")
	case parts == nil: // For the referrers query, this tells a client to keep referrers under a tag.
		(&refusal{http.StatusNotFound, errcode.ErrorCodeUnsupported.WithMessage("this registry has no such endpoint")}).send(w)
	case uploading || req.Method != http.MethodGet && req.Method != http.MethodHead:
		r.serveRepository(w, req, who, imagestream.Push, parts[1])
	default:
		r.serveRepository(w, req, who, imagestream.Pull, parts[1])
	}
}

// streamOf returns the stream that a repository's name stands for.
func streamOf(repository string) (stream types.NamespacedName, valid bool) {
	stream.Namespace, stream.Name, _ = strings.Cut(repository, "/")
	return stream, len(validation.IsDNS1123Label(stream.Namespace)) == 0 && imagestream.ValidName(stream.Name)
}

func (r *Registry) serveRepository(w http.ResponseWriter, req *http.Request, who caller, verb, name string) {
	// The answer to a HEAD has no room for a cause. After a 404, a client that is pushing goes on to hear it.
	action, badName := "pull from", errcode.ErrorCodeNameUnknown
	if verb == imagestream.Push {
		action, badName = "push to", errcode.ErrorCodeNameInvalid
	}
	stream, valid := streamOf(name)
	if !valid {
		refuse(w, badName, "%.200q is not of the form PROJECT/STREAM; as on OpenShift, a repository's name has exactly these two levels", name)
		return
	}

	repo, err := r.open(req.Context(), who, verb, stream)
	req = req.WithContext(context.WithValue(req.Context(), repoKey{}, repo))
	switch {
	case apierrors.IsNotFound(err):
		refuse(w, errcode.ErrorCodeNameUnknown, "there is no project %s", stream.Namespace)
	case err != nil:
		refuse(w, errcode.ErrorCodeUnavailable, "checking your access: %v", err)
	case repo == nil:
		refuse(w, errcode.ErrorCodeDenied, "%s may not %s %s", who.GetName(), action, stream)
	case verb == imagestream.Pull:
		r.app.ServeHTTP(w, req)
	case !r.beforePush(w, req, who, repo):
		repo.servePush(w, req)
	}
}

// open returns a stream's repository, or nil if the caller may not use it so.
func (r *Registry) open(ctx context.Context, who caller, verb string, stream types.NamespacedName) (*repo, error) {
	if who.pullOnly && verb != imagestream.Pull {
		return nil, nil
	}
	if allowed, err := authz.Allowed(ctx, r.Authorizer, who.Info, imagestream.Access(verb, stream)); !allowed {
		return nil, err
	}
	var project corev1.Namespace
	if err := r.Client.Get(ctx, types.NamespacedName{Name: stream.Namespace}, &project); err != nil {
		return nil, err
	}
	// With the UID in its path, a project inherits nothing from an earlier one of its name.
	return &repo{Registry: r, key: stream, folder: path.Join(stream.Namespace, string(project.UID), stream.Name)}, nil
}

// beforePush leases the blob of an upload, and answers a request to mount one
// that the caller may pull. Any other mount becomes an ordinary upload.
func (r *Registry) beforePush(w http.ResponseWriter, req *http.Request, who caller, into *repo) (answered bool) {
	query := req.URL.Query()
	if id, err := digest.Parse(query.Get("digest")); err == nil {
		_ = r.disk.shared(func() error { return into.lease(id) }) // A full disk fails the upload itself.
	}
	if !query.Has("mount") && !query.Has("from") {
		return false
	}
	id, err := digest.Parse(query.Get("mount"))
	source, valid := streamOf(query.Get("from"))
	query.Del("mount")
	query.Del("from")
	req.URL.RawQuery = query.Encode()
	if err != nil || !valid {
		return false
	}
	from, _ := r.open(req.Context(), who, imagestream.Pull, source)
	if from == nil || !r.disk.has(from.folder, layerLinks, id) {
		return false
	}
	if r.disk.shared(func() error { return errors.Join(into.lease(id), r.disk.link(into.folder, layerLinks, id)) }) != nil {
		return false
	}
	w.Header().Set("Location", "/v2/"+into.key.String()+"/blobs/"+id.String())
	w.Header().Set("Docker-Content-Digest", id.String())
	w.WriteHeader(http.StatusCreated)
	return true
}

func (r *Registry) authenticate(req *http.Request) (caller, error) {
	_, token, basic := req.BasicAuth()
	if !basic {
		_, token, _ = strings.Cut(req.Header.Get("Authorization"), "Bearer ")
	}
	if token == "" {
		return caller{}, errStranger
	}
	key := sha256.Sum256([]byte(token))
	cached, _ := r.users.Get(key)
	if who, known := cached.(caller); known {
		return who, nil
	}
	who, err := r.identify(req.Context(), token)
	if err == nil && who.Info == nil {
		err = errStranger
	}
	if err == nil {
		r.users.Add(key, who, rememberUser)
	}
	return who, err
}

func (r *Registry) identify(ctx context.Context, token string) (caller, error) {
	if strings.HasPrefix(token, pullsecret.Prefix) {
		account, err := pullsecret.Verify(ctx, r.Client, token)
		return caller{Info: account, pullOnly: true}, err
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := r.Client.Create(ctx, review); err != nil {
		return caller{}, err
	}

	if why := review.Status.Error; strings.HasPrefix(token, accesstoken.Prefix) && why != "" && why != accesstoken.Unknown {
		return caller{}, errors.New(why)
	}
	if !review.Status.Authenticated {
		return caller{}, nil
	}

	found := review.Status.User
	info := &user.DefaultInfo{Name: found.Username, UID: found.UID, Groups: found.Groups, Extra: map[string][]string{}}
	for key, values := range found.Extra {
		info.Extra[key] = values
	}
	return caller{Info: info}, nil
}
