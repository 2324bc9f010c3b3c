// Package certificate keeps the serving certificate of a platform in pods. The
// replicas share it through a Secret, and whichever finds it due renews it.
package certificate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/pki"
)

const (
	// SecretName is the Secret that holds the certificate, its authority and their keys.
	SecretName = "slipway-tls"
	// Lifetime is that of the serving certificate, which is renewed in its last third.
	Lifetime = 90 * 24 * time.Hour
)

// places maps the Secret's keys to their files in a pki.Store.
var places = map[string]string{
	pki.CertFile: "serving/" + pki.CertFile, pki.KeyFile: "serving/" + pki.KeyFile,
	pki.CAFile: "platform/" + pki.CertFile, "ca.key": "platform/" + pki.KeyFile,
}

// Keeper keeps tls.crt, tls.key and ca.crt in Dir valid for Hosts.
type Keeper struct {
	Secrets corev1client.SecretInterface
	Dir     string
	Hosts   []string
}

// Ensure brings the Secret and Dir up to date, and reports whether the authority in Dir changed.
func (k Keeper) Ensure(ctx context.Context, now time.Time) (newAuthority bool, err error) {
	secret, err := k.current(ctx, now)
	for apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		secret, err = k.current(ctx, now) // The other replica was first.
	}
	if err != nil {
		return false, fmt.Errorf("keeping the certificate in Secret %s: %w", SecretName, err)
	}
	for _, name := range []string{pki.KeyFile, pki.CertFile, pki.CAFile} {
		path := filepath.Join(k.Dir, name)
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, secret.Data[name]) {
			continue
		}
		if err := datadir.WriteFile(path, secret.Data[name]); err != nil {
			return false, err
		}
		newAuthority = name == pki.CAFile
	}
	return newAuthority, nil
}

func (k Keeper) current(ctx context.Context, now time.Time) (*corev1.Secret, error) {
	secret, err := k.Secrets.Get(ctx, SecretName, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: SecretName}, Type: corev1.SecretTypeTLS}
	} else if err != nil {
		return nil, err
	}
	switch issued, err := k.renew(secret, now); {
	case err != nil || !issued:
		return secret, err
	case missing:
		return k.Secrets.Create(ctx, secret, metav1.CreateOptions{})
	}
	return k.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
}

// renew works in a folder of its own: nothing may be served that the Secret does not hold yet.
func (k Keeper) renew(secret *corev1.Secret, now time.Time) (issued bool, err error) {
	scratch, err := os.MkdirTemp("", "slipway-pki-")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	for key, place := range places {
		if len(secret.Data[key]) == 0 {
			continue
		}
		if err := datadir.WriteFile(filepath.Join(scratch, place), secret.Data[key]); err != nil {
			return false, err
		}
	}
	serving := pki.Identity{Name: "serving", Authority: "platform", User: k.Hosts[0], Hosts: k.Hosts}
	if issued, err = (pki.Store{Dir: scratch, Lifetime: Lifetime}).Ensure(now, []pki.Identity{serving}); err != nil {
		return false, fmt.Errorf("%w; or delete the Secret to have a new one made", err)
	}
	secret.Data = map[string][]byte{}
	for key, place := range places {
		if secret.Data[key], err = os.ReadFile(filepath.Join(scratch, place)); err != nil {
			return false, err
		}
	}
	return issued, nil
}
