package offering

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/osb"
)

const (
	reasonAuth = "ErrorGettingAuthCredentials"
	// spareFor, on a spare Secret, names the broker and address that it may be used for.
	spareFor = sc.GroupName + "/spare-for"
)

// authenticate gives a client its broker's credentials.
//
// Deleting a project deletes a broker's Secret at once, while its instances still have to be
// deprovisioned. So a spare copy is kept in the platform's namespace for as long as the broker
// exists, and is used for nothing but cleaning up.
func (d *Directory) authenticate(ctx context.Context, broker sc.Broker, to *osb.Client, cleaningUp bool) error {
	ref, bearer := broker.AuthSecret()
	if ref == nil {
		return nil
	}
	keys := map[string]*string{"username": &to.Username, "password": &to.Password}
	if bearer {
		keys = map[string]*string{"token": &to.Token}
	}
	spare := d.spareSecret(client.ObjectKeyFromObject(broker))
	spareErr := d.Live.Get(ctx, client.ObjectKeyFromObject(spare), spare)
	if client.IgnoreNotFound(spareErr) != nil {
		return fmt.Errorf("reading the spare of a broker's Secret: %w", spareErr)
	}
	purpose := fmt.Sprintf("%s %s %s", broker.GetName(), broker.GetUID(), broker.BrokerSpec().URL)

	secret := &corev1.Secret{}
	switch err := d.Live.Get(ctx, client.ObjectKey(*ref), secret); {
	case apierrors.IsNotFound(err) && cleaningUp && spare.Annotations[spareFor] == purpose:
		secret = spare
	case apierrors.IsNotFound(err):
		return status.Problemf(reasonAuth, "Secret %s/%s, with the credentials of broker %q, does not exist; create it", ref.Namespace, ref.Name, broker.GetName())
	case err != nil:
		return fmt.Errorf("reading a broker's Secret: %w", err)
	}
	used := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if used[key] = secret.Data[key]; len(used[key]) == 0 {
			return status.Problemf(reasonAuth, "Secret %s/%s, with the credentials of broker %q, needs the key %q", ref.Namespace, ref.Name, broker.GetName(), key)
		}
		*keys[key] = string(used[key])
	}
	to.Token = strings.TrimSpace(to.Token) // One that came from a file ends in a newline.

	if spare.Annotations[spareFor] == purpose && equality.Semantic.DeepEqual(spare.Data, used) {
		return nil
	}
	spare.Data, spare.Annotations = used, map[string]string{spareFor: purpose}
	if spareErr != nil {
		return d.Client.Create(ctx, spare)
	}
	return d.Client.Update(ctx, spare)
}

func (d *Directory) spareSecret(broker client.ObjectKey) *corev1.Secret {
	name := fmt.Sprintf("broker-auth-%x", sha256.Sum224([]byte(broker.String())))
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: name}}
}
