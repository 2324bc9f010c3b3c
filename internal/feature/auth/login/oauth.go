package login

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"
)

const (
	// ChallengingClient is the one OAuth client: a command line that can answer a Basic challenge.
	ChallengingClient = "openshift-challenging-client"
	codeLifetime      = time.Minute

	authorizePath = "/oauth/authorize"
	tokenPath     = "/oauth/token"
	landingPath   = "/oauth/token/implicit"
)

// Metadata is the document at /.well-known/oauth-authorization-server (RFC 8414).
type Metadata struct {
	Issuer                string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	Scopes                []string `json:"scopes_supported"`
	ResponseTypes         []string `json:"response_types_supported"`
	GrantTypes            []string `json:"grant_types_supported"`
	ChallengeMethods      []string `json:"code_challenge_methods_supported"`
}

// MetadataFor describes the endpoints that OAuthHandler serves at issuer.
func MetadataFor(issuer string) Metadata {
	return Metadata{
		Issuer: issuer, AuthorizationEndpoint: issuer + authorizePath, TokenEndpoint: issuer + tokenPath,
		Scopes: []string{fullScope}, ResponseTypes: []string{"code", "token"},
		GrantTypes: []string{"authorization_code", "implicit"}, ChallengeMethods: []string{"S256"},
	}
}

type oauthServer struct {
	*Service
	issuer string
	// codes holds a pending for each authorization code.
	codes sync.Map
}

type pending struct {
	grant
	challenge string
}

// OAuthHandler serves the paths under /oauth/ of issuer.
func (s *Service) OAuthHandler(issuer string) http.Handler {
	o := &oauthServer{Service: s, issuer: issuer}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+authorizePath, o.authorize)
	mux.HandleFunc("POST "+tokenPath, o.exchange)
	mux.HandleFunc("GET "+tokenPath+"/request", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Log in with `oc login -u NAME` or `slipway login -u NAME`. Then `whoami -t` prints your token.")
	})
	return mux
}

// fault says what is wrong with an authorization request, if anything is.
func (o *oauthServer) fault(query url.Values) string {
	redirect, scope, flow := query.Get("redirect_uri"), query.Get("scope"), query.Get("response_type")
	switch {
	case query.Get("client_id") != ChallengingClient:
		return "only command lines log in here; run `oc login -u NAME`"
	case redirect != "" && redirect != o.issuer+landingPath:
		return "redirect_uri must be " + o.issuer + landingPath
	case scope != "" && scope != fullScope:
		return "the only scope is " + fullScope
	case flow != "code" && flow != "token":
		return "response_type must be code or token"
	case query.Has("code_challenge") && query.Get("code_challenge_method") != "S256":
		return "code_challenge_method must be S256"
	}
	return ""
}

func (o *oauthServer) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if fault := o.fault(query); fault != "" {
		http.Error(w, fault, http.StatusBadRequest)
		return
	}
	// Another site cannot make a browser send this header.
	if r.Header.Get("X-CSRF-Token") == "" {
		http.Error(w, "send an X-CSRF-Token header, of any value, to get a challenge", http.StatusUnauthorized)
		return
	}
	granted, err := grant{}, ErrWrongPassword
	if user, password, given := r.BasicAuth(); given {
		granted, err = o.check(r.Context(), user, password)
	}
	var location string
	if err == nil {
		location, err = o.answer(r, granted)
	}
	switch {
	case errors.Is(err, ErrWrongPassword):
		w.Header().Set("WWW-Authenticate", `Basic realm="slipway"`)
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusFound)
	}
}

// answer returns where a client that has logged in is sent.
func (o *oauthServer) answer(r *http.Request, granted grant) (string, error) {
	query := r.URL.Query()
	result := url.Values{"state": query["state"]}
	if query.Get("response_type") == "code" {
		code := rand.Text()
		o.codes.Store(code, pending{granted, query.Get("code_challenge")})
		time.AfterFunc(codeLifetime, func() { o.codes.Delete(code) })
		result.Set("code", code)
		return o.issuer + landingPath + "?" + result.Encode(), nil
	}
	token, err := o.issue(r.Context(), ChallengingClient, granted)
	result.Set("access_token", token)
	result.Set("token_type", "Bearer")
	result.Set("expires_in", strconv.Itoa(int(TokenLifetime.Seconds())))
	return o.issuer + landingPath + "#" + result.Encode(), err
}

type tokenAnswer struct {
	AccessToken string `json:"access_token,omitempty"`
	TokenType   string `json:"token_type,omitempty"`
	ExpiresIn   int    `json:"expires_in,omitempty"`
	Error       string `json:"error,omitempty"`
}

func (o *oauthServer) exchange(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("grant_type") != "authorization_code" {
		writeJSON(w, http.StatusBadRequest, tokenAnswer{Error: "unsupported_grant_type"})
		return
	}
	stored, _ := o.codes.LoadAndDelete(r.PostFormValue("code"))
	code, known := stored.(pending)
	if !known || code.challenge != "" && code.challenge != digest(r.PostFormValue("code_verifier")) {
		writeJSON(w, http.StatusBadRequest, tokenAnswer{Error: "invalid_grant"})
		return
	}
	token, err := o.issue(r.Context(), ChallengingClient, code.grant)
	if err != nil {
		writeJSON(w, http.StatusServiceUnavailable, tokenAnswer{Error: "temporarily_unavailable"})
		return
	}
	writeJSON(w, http.StatusOK, tokenAnswer{AccessToken: token, TokenType: "Bearer", ExpiresIn: int(TokenLifetime.Seconds())})
}
