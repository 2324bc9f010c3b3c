// Package certificate keeps the serving certificates of a platform in pods. The
// replicas share them through Secrets, and whichever finds one due renews it.
package certificate

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-project/slipway/internal/kube/atomicfile"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/pki"
)

const (
	// SecretName is the Secret that holds the platform's certificate, its authority and their keys.
	SecretName = "slipway-tls"
	// RouterSecretName is the Secret that holds the router's default certificate, and no other key.
	RouterSecretName = "slipway-router-tls"
	// Lifetime is that of a serving certificate, which is renewed in its last third.
	Lifetime = 90 * 24 * time.Hour
)

// Keeper keeps tls.crt, tls.key and ca.crt in Dir valid for Hosts, and the router's Secret for RouterHosts.
type Keeper struct {
	Secrets            corev1client.SecretInterface
	Dir                string
	Hosts, RouterHosts []string
}

// Ensure brings the Secrets and Dir up to date, and reports whether the authority in Dir changed.
func (k Keeper) Ensure(ctx context.Context, now time.Time) (newAuthority bool, err error) {
	own, err := k.update(ctx, SecretName, func(data map[string][]byte) error {
		authority, _, err := pki.Authority(pairIn(data, "ca"), "slipway-platform", pki.AuthorityLifetime, now)
		if err != nil {
			return err
		}
		data["ca.key"] = authority.Key
		return issueInto(data, authority, k.Hosts, now)
	})
	if err != nil {
		return false, err
	}

	_, err = k.update(ctx, RouterSecretName, func(data map[string][]byte) error {
		return issueInto(data, pairIn(own, "ca"), k.RouterHosts, now)
	})
	if err != nil {
		return false, err
	}
	return writeFiles(k.Dir, own)
}

func pairIn(data map[string][]byte, name string) pki.Pair {
	return pki.Pair{Cert: data[name+".crt"], Key: data[name+".key"]}
}

func issueInto(data map[string][]byte, authority pki.Pair, hosts []string, now time.Time) error {
	pair, _, err := authority.Issue(pairIn(data, "tls"), pki.Request{CommonName: "slipway", Hosts: hosts, Lifetime: Lifetime}, now)
	data["tls.crt"], data["tls.key"], data["ca.crt"] = pair.Cert, pair.Key, authority.Cert
	return err
}

// update returns the data of a Secret as it is stored, once renew has nothing to change in it.
func (k Keeper) update(ctx context.Context, name string, renew func(map[string][]byte) error) (data map[string][]byte, err error) {
	err = retry.OnError(backoff.Contended, backoff.Raced, func() error {
		secret, err := k.Secrets.Get(ctx, name, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS}
		} else if err != nil {
			return err
		}

		data = map[string][]byte{}
		maps.Copy(data, secret.Data)
		if err := renew(data); err != nil {
			return fmt.Errorf("%w; delete the Secret to have a new one made", err)
		}
		if maps.EqualFunc(data, secret.Data, bytes.Equal) {
			return nil
		}

		secret.Data = data
		if missing {
			_, err = k.Secrets.Create(ctx, secret, metav1.CreateOptions{})
		} else {
			_, err = k.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("keeping the certificate in Secret %s: %w", name, err)
	}
	return data, nil
}

func writeFiles(dir string, data map[string][]byte) (newAuthority bool, err error) {
	for _, name := range []string{"tls.key", "tls.crt", "ca.crt"} {
		path := filepath.Join(dir, name)
		if old, _ := os.ReadFile(path); bytes.Equal(old, data[name]) {
			continue
		}
		if err := atomicfile.Write(path, data[name]); err != nil {
			return false, err
		}
		newAuthority = name == "ca.crt"
	}
	return newAuthority, nil
}
