// Package login turns passwords into tokens, and tokens into users. It serves
// the OAuth endpoints that oc calls, kube-apiserver's token webhook, and the
// groups user.openshift.io and oauth.openshift.io.
package login

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	oauthv1 "github.com/openshift/api/oauth/v1"
	userv1 "github.com/openshift/api/user/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/domain/accesstoken"
	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

const (
	// TokenLifetime is how long a login lasts.
	TokenLifetime = 24 * time.Hour
	// passwordAnnotation ties a token to the password that earned it. Removing the
	// user or changing the password then ends the token, however that is done.
	passwordAnnotation = "slipway.internal/password"
)

// The groups of this package.
var (
	UserGroup  = &apiserver.Group{Version: userv1.GroupVersion, AddToScheme: userv1.Install, Stored: []apiserver.Stored{{Kind: "Group"}}}
	OAuthGroup = &apiserver.Group{Version: oauthv1.GroupVersion, AddToScheme: oauthv1.Install, Stored: []apiserver.Stored{{Kind: "OAuthAccessToken"}}}
)

// Manifests holds the roles that go with logging in.
//
//go:embed manifests
var Manifests embed.FS

// ErrWrongPassword is the one way in which a login is refused.
var ErrWrongPassword = errors.New("the user name or the password is wrong")

// Service logs users in.
type Service struct {
	accounts htpasswd.Store
	tokens   *apiserver.Store[*oauthv1.OAuthAccessToken]
	groups   *apiserver.Store[*userv1.Group]
	attempts *attempts
}

// Install serves the package's groups. ownLogins says whether the cluster asks this package about tokens.
func Install(server *apiserver.Server, kube kubernetes.Interface, ownLogins bool) (*Service, error) {
	tokens, err := apiserver.NewStore(server, OAuthGroup, tokenResource)
	if err != nil {
		return nil, err
	}
	groups, err := apiserver.NewStore(server, UserGroup, groupResource(ownLogins))
	if err != nil {
		return nil, err
	}

	s := &Service{accounts: htpasswd.Store{Kube: kube}, tokens: tokens, groups: groups, attempts: newAttempts()}
	return s, errors.Join(
		server.Install(OAuthGroup, map[string]rest.Storage{"oauthaccesstokens": tokens}),
		server.Install(UserGroup, map[string]rest.Storage{"users": &users{TableConvertor: userTable, logins: s}, "groups": groups}),
	)
}

// grant is a checked password.
type grant struct{ user, password string }

func (s *Service) check(ctx context.Context, user, password string) (grant, error) {
	accounts, err := s.accounts.Read(ctx)
	if err != nil {
		return grant{}, err
	}
	err = s.attempts.try(ctx, user, func() bool { return accounts.Matches(user, password) })
	return grant{user, digest(accounts[user])}, err
}

// Login returns a new token if the password is right. client says what asked for it.
func (s *Service) Login(ctx context.Context, client, user, password string) (string, error) {
	granted, err := s.check(ctx, user, password)
	if err != nil {
		return "", err
	}
	return s.issue(ctx, client, granted)
}

func (s *Service) issue(ctx context.Context, client string, granted grant) (string, error) {
	secret := rand.Text() + rand.Text()
	_, err := s.tokens.Create(clusterWide(ctx), &oauthv1.OAuthAccessToken{
		ObjectMeta: metav1.ObjectMeta{Name: accesstoken.Prefix + digest(secret), Annotations: map[string]string{passwordAnnotation: granted.password}},
		ClientName: client, UserName: granted.user, ExpiresIn: int64(TokenLifetime.Seconds()), Scopes: []string{fullScope},
	}, rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("storing the token: %w", err)
	}
	return accesstoken.Prefix + secret, nil
}

// TokenName returns the name of a token's object, if it is a token that a login gives.
func TokenName(token string) (string, bool) {
	secret, ours := strings.CutPrefix(token, accesstoken.Prefix)
	return accesstoken.Prefix + digest(secret), ours
}

// userOf returns the name of the token's user, or nothing if it is not a live token of ours.
func (s *Service) userOf(ctx context.Context, token string) (string, error) {
	name, ours := TokenName(token)
	if !ours {
		return "", nil
	}
	stored, err := s.tokens.Read(clusterWide(ctx), name)
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	accounts, err := s.accounts.Read(ctx)
	if err != nil || !live(stored, accounts, time.Now()) {
		return "", err
	}
	return stored.UserName, nil
}

func live(token *oauthv1.OAuthAccessToken, accounts htpasswd.Accounts, now time.Time) bool {
	hash, exists := accounts[token.UserName]
	return exists && token.Annotations[passwordAnnotation] == digest(hash) && token.DeletionTimestamp == nil && now.Before(expiry(token))
}

func expiry(token *oauthv1.OAuthAccessToken) time.Time {
	return token.CreationTimestamp.Add(time.Duration(token.ExpiresIn) * time.Second)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func clusterWide(ctx context.Context) context.Context {
	return request.WithNamespace(ctx, metav1.NamespaceNone)
}
