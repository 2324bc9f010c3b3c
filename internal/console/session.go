package console

import (
	"errors"
	"net/http"
	"strings"

	oauthv1 "github.com/openshift/api/oauth/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The prefix stops a page on another host from setting the cookie.
const cookieName = "__Host-slipway"

// A visit is one request of a user who has logged in.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// user is who the cluster says that token belongs to.
	user, token string
	// project and name come from the path.
	project, name string
	client        client.Client
	kube          kubernetes.Interface
}

func setToken(w http.ResponseWriter, token string) {
	cookie := &http.Cookie{Name: cookieName, Value: token, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if token == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

func (c *console) open(w http.ResponseWriter, r *http.Request, token string) (*visit, error) {
	v := &visit{console: c, w: w, r: r, token: token, project: r.PathValue("project"), name: r.PathValue("name")}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return v, apierrors.NewUnauthorized("no token")
	}
	config := rest.CopyConfig(c.Cluster)
	config.BearerToken = token
	link, err := rest.HTTPClientFor(config)
	if err != nil {
		return v, err
	}
	if v.kube, err = kubernetes.NewForConfigAndClient(config, link); err != nil {
		return v, err
	}
	if v.client, err = client.New(config, client.Options{HTTPClient: link, Scheme: c.Scheme, Mapper: c.Mapper}); err != nil {
		return v, err
	}
	self, err := v.kube.AuthenticationV1().SelfSubjectReviews().Create(r.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		v.user = self.Status.UserInfo.Username
	}
	return v, err
}

func (c *console) asVisitor(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var token string
		if cookie, err := r.Cookie(cookieName); err == nil {
			token = cookie.Value
		}
		v, err := c.open(w, r, token)
		for _, name := range []string{v.project, v.name} {
			if err == nil && name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
				err = v.notFound()
			}
		}
		if err == nil {
			err = serve(v)
		}
		switch {
		case apierrors.IsUnauthorized(err):
			http.Redirect(w, r, "/login", http.StatusSeeOther)
		case err != nil:
			v.showError(err)
		}
	}
}

type loginData struct {
	Passwords     bool
	Name, Problem string
}

func (c *console) loginPage(w http.ResponseWriter, r *http.Request) {
	_ = (&visit{console: c, w: w, r: r}).show(http.StatusOK, "login", "Log in", loginData{Passwords: c.Login != nil})
}

func (c *console) login(w http.ResponseWriter, r *http.Request) {
	name, token := r.PostFormValue("user"), strings.TrimSpace(r.PostFormValue("token"))
	var err error
	if c.Login != nil && token == "" {
		token, err = c.Login(r.Context(), name, r.PostFormValue("password"))
	} else if _, err = c.open(w, r, token); apierrors.IsUnauthorized(err) {
		err = errors.New("the cluster does not accept this token")
	}
	if err != nil {
		_ = (&visit{console: c, w: w, r: r}).show(http.StatusForbidden, "login", "Log in", loginData{c.Login != nil, name, err.Error()})
		return
	}
	setToken(w, token)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (v *visit) logout() error {
	if name, ours := v.TokenName(v.token); ours && v.Login != nil {
		err := v.client.Delete(v.r.Context(), &oauthv1.OAuthAccessToken{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	setToken(v.w, "")
	return v.goTo("/login")
}

// administers only decides whether a link is shown. The cluster guards the page itself.
func (v *visit) administers() bool {
	review, err := v.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(v.r.Context(), &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "list", Group: "config.openshift.io", Resource: "clusteroperators",
		}},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed
}
