package console

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strings"

	oauthv1 "github.com/openshift/api/oauth/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/session"
)

// The limits on what a visitor sends, in bytes. An edited object comes twice, and is encoded.
const (
	maxLogin = 64 << 10
	maxForm  = 8 << 20
)

// ownPage matches the paths to which a login may lead.
var ownPage = regexp.MustCompile(`^/(admin|projects(/[a-z0-9][a-z0-9.-]*)+)$`)

func (c *console) open(w http.ResponseWriter, r *http.Request, token string) (*visit, error) {
	v := &visit{
		console: c, w: w, r: r, token: token, status: http.StatusOK, rights: map[string]error{},
		project: r.PathValue("project"), name: r.PathValue("name"),
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return v, apierrors.NewUnauthorized("no token")
	}

	v.config = rest.CopyConfig(c.Cluster)
	v.config.BearerToken = token
	httpClient, err := rest.HTTPClientFor(v.config)
	if err != nil {
		return v, err
	}
	if v.kube, err = kubernetes.NewForConfigAndClient(v.config, httpClient); err != nil {
		return v, err
	}
	if v.client, err = client.NewWithWatch(v.config, client.Options{HTTPClient: httpClient, Scheme: c.Scheme, Mapper: c.Mapper}); err != nil {
		return v, err
	}
	return v, v.identify()
}

// identify asks the cluster whose token the visit has, and forgets what it knew of their rights.
func (v *visit) identify() error {
	clear(v.rights)
	self, err := v.kube.AuthenticationV1().SelfSubjectReviews().Create(v.ctx(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		v.user = self.Status.UserInfo.Username
	}
	return err
}

// readForm parses what was sent, so that a form that is too large or damaged is never taken for an empty one.
func readForm(w http.ResponseWriter, r *http.Request, limit int64) error {
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(limit)
	}

	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refusal(http.StatusRequestEntityTooLarge, "The console takes at most %d KiB at once.", limit>>10)
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return badRequest("The form is damaged: %v", err)
	}
	return nil
}

func (c *console) asVisitor(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := c.open(w, r, session.Token(r))
		if v.project != "" && len(validation.IsDNS1123Label(v.project)) > 0 || len(content.IsPathSegmentName(v.name)) > 0 {
			v.project, err = "", cmp.Or(err, v.notFound())
		}
		if err == nil {
			err = readForm(w, r, maxForm)
		}
		if err == nil {
			err = serve(v)
		}

		switch {
		case apierrors.IsUnauthorized(err) && r.Method == http.MethodGet && ownPage.MatchString(r.URL.Path):
			http.Redirect(w, r, "/login?next="+r.URL.Path, http.StatusSeeOther)
		case apierrors.IsUnauthorized(err):
			http.Redirect(w, r, "/login", http.StatusSeeOther)
		case err != nil:
			v.showError(err)
		}
	}
}

func (c *console) loginPage(w http.ResponseWriter, r *http.Request) {
	c.showLogin(w, r, http.StatusOK, "")
}

func (c *console) showLogin(w http.ResponseWriter, r *http.Request, status int, problem string) {
	v := &visit{console: c, w: w, r: r, status: status}
	err := v.show("login", "Log in", struct {
		Passwords, WithToken bool
		Name, Problem        string
	}{c.Login != nil, r.PostForm.Has("token"), r.PostForm.Get("user"), problem})
	if err != nil {
		v.showError(err)
	}
}

func (c *console) login(w http.ResponseWriter, r *http.Request) {
	err := readForm(w, r, maxLogin)
	token := strings.TrimSpace(r.PostForm.Get("token"))
	switch {
	case err != nil:
	case c.Login != nil && token == "":
		token, err = c.Login(r.Context(), r.PostForm.Get("user"), r.PostForm.Get("password"))
	default:
		if _, err = c.open(w, r, token); apierrors.IsUnauthorized(err) {
			err = errors.New("the cluster does not accept this token")
		}
	}
	if err == nil {
		err = session.Start(w, token)
	}
	if err != nil {
		status := http.StatusForbidden
		if apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) {
			status = statusOf(err) // A busy cluster has said nothing of the user.
		}
		c.showLogin(w, r, status, err.Error())
		return
	}

	// A redirect would hide the session's header from the script.
	w.Header().Set("Location", cmp.Or(ownPage.FindString(r.Form.Get("next")), "/"))
	w.WriteHeader(http.StatusNoContent)
}

func (v *visit) logout() error {
	if name, ours := v.TokenName(v.token); ours && v.Login != nil {
		err := v.client.Delete(v.ctx(), &oauthv1.OAuthAccessToken{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	session.End(v.w)
	return v.goTo("/login")
}
