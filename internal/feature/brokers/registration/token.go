package registration

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/osb"
)

const (
	// SecretName is the Secret, in a broker's namespace, whose key "token" its callers present.
	SecretName = "broker-auth"
	tokenKey   = "token"

	// trustFor is how long a replaced token may still be accepted.
	trustFor = 5 * time.Second
	// rereadAfter spaces the reads that wrong tokens cause.
	rereadAfter = 100 * time.Millisecond
)

// Guard lets through to a broker only the callers that present the token of its namespace.
func Guard(live client.Reader, namespace string, broker http.Handler) http.Handler {
	g := &guard{live: live, namespace: namespace}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		refusal := &osb.Error{Status: http.StatusUnauthorized, Description: "the bearer token is missing or wrong"}
		if isBearer && token != "" {
			switch ok, err := g.accepts(r.Context(), []byte(token)); {
			case ok:
				broker.ServeHTTP(w, r)
				return
			case err != nil:
				refusal = &osb.Error{Status: http.StatusServiceUnavailable, Description: "the broker cannot read its token"}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(refusal.Status)
		_ = json.NewEncoder(w).Encode(refusal) // If the caller has gone, there is nobody to tell.
	})
}

type guard struct {
	live      client.Reader
	namespace string

	mu    sync.Mutex
	token []byte
	read  time.Time
	err   error
}

func (g *guard) accepts(ctx context.Context, presented []byte) (bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	matches := func() bool { return subtle.ConstantTimeCompare(g.token, presented) == 1 }
	if age := time.Since(g.read); age > trustFor || (age > rereadAfter && !matches()) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trustFor)
		defer cancel()
		secret := &corev1.Secret{}
		g.err = client.IgnoreNotFound(g.live.Get(ctx, client.ObjectKey{Namespace: g.namespace, Name: SecretName}, secret))
		g.token, g.read = []byte(strings.TrimSpace(string(secret.Data[tokenKey]))), time.Now()
	}
	return matches(), g.err
}
