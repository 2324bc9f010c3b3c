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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The prefix stops a page on another host from setting the cookie.
const cookieName = "__Host-slipway"

// maxToken is what a browser keeps of a cookie, less its name.
const maxToken = 4096 - len(cookieName)

// ownPage matches the paths to which a login may lead.
var ownPage = regexp.MustCompile(`^/(admin|projects(/[a-z0-9][a-z0-9.-]*)+)$`)

func setToken(w http.ResponseWriter, token string) {
	cookie := &http.Cookie{Name: cookieName, Value: token, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if token == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

func (c *console) open(w http.ResponseWriter, r *http.Request, token string) (*visit, error) {
	v := &visit{
		console: c, w: w, r: r, token: token, status: http.StatusOK, rights: map[string]bool{},
		project: r.PathValue("project"), name: r.PathValue("name"),
	}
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
	if v.client, err = client.NewWithWatch(config, client.Options{HTTPClient: link, Scheme: c.Scheme, Mapper: c.Mapper}); err != nil {
		return v, err
	}
	return v, v.identify()
}

// identify asks the cluster whose token the visit has.
func (v *visit) identify() error {
	self, err := v.kube.AuthenticationV1().SelfSubjectReviews().Create(v.r.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		v.user = self.Status.UserInfo.Username
	}
	return err
}

func (c *console) asVisitor(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var token string
		if cookie, err := r.Cookie(cookieName); err == nil {
			token = cookie.Value
		}
		v, err := c.open(w, r, token)
		for _, name := range []string{v.project, v.name} {
			if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
				v.project, err = "", cmp.Or(err, v.notFound())
			}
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
	}{c.Login != nil, r.PostForm.Has("token"), r.PostFormValue("user"), problem})
	if err != nil {
		v.showError(err)
	}
}

func (c *console) login(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimSpace(r.PostFormValue("token"))
	var err error
	switch {
	case c.Login != nil && token == "":
		token, err = c.Login(r.Context(), r.PostFormValue("user"), r.PostFormValue("password"))
	case len(token) > maxToken:
		err = errors.New("this token is too long for a browser to keep")
	default:
		if _, err = c.open(w, r, token); apierrors.IsUnauthorized(err) {
			err = errors.New("the cluster does not accept this token")
		}
	}
	if err != nil {
		c.showLogin(w, r, http.StatusForbidden, err.Error())
		return
	}
	setToken(w, token)
	http.Redirect(w, r, cmp.Or(ownPage.FindString(r.FormValue("next")), "/"), http.StatusSeeOther)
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
