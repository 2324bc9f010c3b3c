// Package serviceca issues certificates for Services, and puts the bundles that verify them where they are asked for.
package serviceca

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/pki"
)

// Manifests holds the platform's rights, and its own copy of the bundle.
//
//go:embed manifests
var Manifests embed.FS

const (
	// AuthoritySecret holds the authority, in the platform's namespace. Deleting it makes a new one.
	AuthoritySecret = "service-ca"

	// recheckPeriod is how often an unchanged object is looked at, which renews whatever has become due.
	recheckPeriod = 12 * time.Hour
)

// AddControllers adds the controllers. live must not read from a cache.
func AddControllers(mgr manager.Manager, live client.Client, namespace string, recorder *events.Recorder) error {
	ca := &authority{client: live, key: client.ObjectKey{Namespace: namespace, Name: AuthoritySecret}}

	errs := []error{(&issuer{client: live, cache: mgr.GetCache(), authority: ca, events: recorder}).addTo(mgr)}
	for _, injector := range injectors(live, ca) {
		errs = append(errs, injector.addTo(mgr))
	}
	return errors.Join(errs...)
}

// authority is the service CA, which is made at its first use.
type authority struct {
	client client.Client
	key    client.ObjectKey
}

// get returns the authority, which it renews if that is due.
func (a *authority) get(ctx context.Context) (pki.Pair, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.key.Namespace, Name: a.key.Name}}
	if err := a.client.Get(ctx, a.key, secret); client.IgnoreNotFound(err) != nil {
		return pki.Pair{}, fmt.Errorf("reading the service CA: %w", err)
	}

	pair, issued, err := pki.Authority(pairIn(secret), "openshift-service-serving-signer", pki.AuthorityLifetime, time.Now())
	if err != nil || !issued {
		return pair, err
	}
	return pair, save(ctx, a.client, secret, pair)
}

func (a *authority) bundle(ctx context.Context) ([]byte, error) {
	pair, err := a.get(ctx)
	return pair.Cert, err
}

func (a *authority) is(obj client.Object) bool { return client.ObjectKeyFromObject(obj) == a.key }

func pairIn(secret *corev1.Secret) pki.Pair {
	return pki.Pair{Cert: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey]}
}

// save fails if secret is no longer as it was read, so that two writers cannot both believe in their own key.
func save(ctx context.Context, c client.Client, secret *corev1.Secret, pair pki.Pair) error {
	secret.Data = map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key}
	if secret.ResourceVersion != "" {
		return c.Update(ctx, secret)
	}

	secret.Type = corev1.SecretTypeTLS
	return c.Create(ctx, secret)
}

// annotation returns the value of one of the service CA's annotations, which has an older spelling too.
func annotation(obj client.Object, name string) string {
	if value, found := obj.GetAnnotations()[prefix+name]; found {
		return value
	}
	return obj.GetAnnotations()["service.alpha.openshift.io/"+name]
}

const prefix = "service.beta.openshift.io/"
