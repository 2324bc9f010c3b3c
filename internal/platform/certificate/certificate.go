// Package certificate keeps the serving certificates of a platform in pods. The
// replicas share them through a Secret, and whichever finds one due renews it.
package certificate

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2/maybe"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/pki"
)

const (
	// SecretName is the Secret that holds the certificates, their authority and their keys.
	SecretName = "slipway-tls"
	// Lifetime is that of a serving certificate, which is renewed in its last third.
	Lifetime = 90 * 24 * time.Hour
	// RouterDir is the folder, within that of the platform's certificate, that holds the router's.
	RouterDir = "router"
)

// Keeper keeps tls.crt, tls.key and ca.crt in Dir valid for Hosts, and those in RouterDir for RouterHosts.
type Keeper struct {
	Secrets            corev1client.SecretInterface
	Dir                string
	Hosts, RouterHosts []string
}

// Ensure brings the Secret and Dir up to date, and reports whether the authority in Dir changed.
func (k Keeper) Ensure(ctx context.Context, now time.Time) (newAuthority bool, err error) {
	var secret *corev1.Secret
	overtaken := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(backoff.Contended, overtaken, func() (err error) {
		secret, err = k.current(ctx, now)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("keeping the certificate in Secret %s: %w", SecretName, err)
	}

	if err := os.MkdirAll(filepath.Join(k.Dir, RouterDir), 0o700); err != nil {
		return false, err
	}
	for _, file := range []struct{ key, name string }{
		{"router.key", RouterDir + "/tls.key"}, {"router.crt", RouterDir + "/tls.crt"},
		{"tls.key", "tls.key"}, {"tls.crt", "tls.crt"}, {"ca.crt", "ca.crt"},
	} {
		path := filepath.Join(k.Dir, file.name)
		if old, _ := os.ReadFile(path); bytes.Equal(old, secret.Data[file.key]) {
			continue
		}
		if err := maybe.WriteFile(path, secret.Data[file.key], 0o600); err != nil {
			return false, err
		}
		newAuthority = file.key == "ca.crt"
	}
	return newAuthority, nil
}

// current returns the Secret as it is stored, once all in it is valid.
func (k Keeper) current(ctx context.Context, now time.Time) (*corev1.Secret, error) {
	secret, err := k.Secrets.Get(ctx, SecretName, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: SecretName}, Type: corev1.SecretTypeTLS, Data: map[string][]byte{}}
	} else if err != nil {
		return nil, err
	}

	issued, err := k.renew(secret.Data, now)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; delete the Secret to have a new one made", err)
	case missing:
		return k.Secrets.Create(ctx, secret, metav1.CreateOptions{})
	case issued:
		return k.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	return secret, nil
}

func (k Keeper) renew(data map[string][]byte, now time.Time) (issued bool, err error) {
	stored := func(name string) pki.Pair { return pki.Pair{Cert: data[name+".crt"], Key: data[name+".key"]} }

	authority, issued, err := pki.Authority(stored("ca"), "slipway-platform", pki.AuthorityLifetime, now)
	if err != nil {
		return false, err
	}
	data["ca.crt"], data["ca.key"] = authority.Cert, authority.Key

	for name, hosts := range map[string][]string{"tls": k.Hosts, "router": k.RouterHosts} {
		pair, renewed, err := authority.Issue(stored(name), pki.Request{CommonName: "slipway-" + name, Hosts: hosts, Lifetime: Lifetime}, now)
		if err != nil {
			return false, err
		}
		data[name+".crt"], data[name+".key"] = pair.Cert, pair.Key
		issued = issued || renewed
	}
	return issued, nil
}
