// Package pullsecret makes and checks the Secrets with which pods pull from the
// integrated registry. The password in one is good for nothing else, and only
// for as long as the Secret holds it, so there is nothing to renew.
package pullsecret

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// Prefix starts every password, which goes on with NAMESPACE~ACCOUNT~RANDOM.
const Prefix = "slipway-pull~"

type login struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

type dockerConfig struct {
	Auths map[string]login `json:"auths"`
}

// Name returns the name of a service account's Secret.
func Name(account string) string { return account + "-registry-pull" }

func passwordOf(secret *corev1.Secret) string {
	var config dockerConfig
	_ = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) // A damaged one has no password.
	return config.Auths[imagestream.Registry].Password
}

// Ensure makes a service account's Secret, or replaces one that was made for another account.
func Ensure(ctx context.Context, live client.Client, key types.NamespacedName) error {
	var account corev1.ServiceAccount
	if err := live.Get(ctx, key, &account); err != nil {
		return err
	}
	return retry.OnError(backoff.Contended, backoff.Raced, func() error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: Name(key.Name)}, Type: corev1.SecretTypeDockerConfigJson}
		_, err := controllerutil.CreateOrUpdate(ctx, live, secret, func() error { return setPassword(secret, &account) })
		return err
	})
}

// setPassword gives a Secret a new password, unless it has one for the account.
func setPassword(secret *corev1.Secret, account *corev1.ServiceAccount) error {
	password, start := passwordOf(secret), Prefix+account.Namespace+"~"+account.Name+"~"
	if secret.UID != "" && !strings.HasPrefix(password, Prefix) {
		return fmt.Errorf("the name of Secret %s is reserved for the registry's credentials; rename that Secret", secret.Name)
	}
	if strings.HasPrefix(password, start) && metav1.IsControlledBy(secret, account) {
		return nil
	}

	entry := login{Username: "serviceaccount", Password: start + rand.Text()}
	raw, err := json.Marshal(dockerConfig{map[string]login{imagestream.Registry: entry, imagestream.LegacyRegistry: entry}})
	secret.Data = map[string][]byte{corev1.DockerConfigJsonKey: raw}
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: account.Name, UID: account.UID, Controller: new(true)}}
	return err
}

// Verify returns the service account whose password this is, or nil.
func Verify(ctx context.Context, live client.Reader, password string) (user.Info, error) {
	parts := strings.Split(password, "~")
	if len(parts) != 4 || len(validation.IsDNS1123Label(parts[1]))+len(validation.IsDNS1123Subdomain(parts[2])) > 0 {
		return nil, nil
	}
	var secret corev1.Secret
	err := live.Get(ctx, types.NamespacedName{Namespace: parts[1], Name: Name(parts[2])}, &secret)
	if err != nil || subtle.ConstantTimeCompare([]byte(passwordOf(&secret)), []byte(password)) != 1 {
		return nil, client.IgnoreNotFound(err)
	}
	return authz.ServiceAccount(parts[1], parts[2]), nil
}
