package instance

import (
	"context"
	"crypto/hmac"
	cryptorand "crypto/rand"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// keySecret, in the platform's namespace, holds the key from which instances' generated values are derived.
const keySecret, keyField = "template-key", "key"

// randomness returns the stream from which an instance's values and names are generated. It is the
// same after a crash, so the objects that are still to be made agree with those that exist.
func (p *pass) randomness(ctx context.Context, parameters map[string]string) (*rand.ChaCha8, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.home, Name: keySecret}}
	err := p.live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		secret.Immutable, secret.Data = new(true), map[string][]byte{keyField: []byte(cryptorand.Text())}
		err = p.client.Create(ctx, secret)
	}
	if err != nil {
		return nil, fmt.Errorf("getting the key for generated values: %w", err)
	}
	if len(secret.Data[keyField]) == 0 {
		return nil, fmt.Errorf("the Secret %s/%s has no key; delete it", p.home, keySecret)
	}
	seed := hmac.New(sha256.New, secret.Data[keyField])
	fmt.Fprintf(seed, "%s %q", p.ti.UID, parameters)
	return rand.NewChaCha8([sha256.Size]byte(seed.Sum(nil))), nil
}

// suffix returns five characters such as Kubernetes puts at the end of a generated name.
func suffix(random *rand.ChaCha8) string {
	var letters [5]rune
	for i := range letters {
		letters[i] = rune(random.Uint64() & 0x7f)
	}
	return utilrand.SafeEncodeString(string(letters[:]))
}
