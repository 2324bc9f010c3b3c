package record

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	// BusyLabel is on the records for which there is something to do. Only those are watched.
	BusyLabel  = "slipway.internal/bundle-busy"
	dataKey    = "instance.json"
	secretType = "slipway.internal/bundle-instance"
)

// Key returns the name of an instance's record. An id may be any text.
func Key(id string) string { return fmt.Sprintf("instance-%.16x", sha256.Sum256([]byte(id))) }

// A Store reads and writes records.
type Store struct {
	// Client reads live.
	Client    client.Client
	Namespace string
}

// Get returns the record with that key. One that does not exist is Gone, and not Stored.
func (s Store) Get(ctx context.Context, key string) (*Instance, error) {
	secret := &corev1.Secret{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: key}, secret); apierrors.IsNotFound(err) {
		return &Instance{Gone: true}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the record %s: %w", key, err)
	}
	return decode(secret)
}

// Stored reports whether the record is in the cluster.
func (i *Instance) Stored() bool { return i.resourceVersion != "" }

// AsOwner returns a reference by which an object goes with the stored record.
func (i *Instance) AsOwner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: Key(i.ID), UID: i.uid}
}

// Size returns the number of bytes that the record takes.
func (i *Instance) Size() int { return len(i.encode()) }

func (i *Instance) encode() []byte {
	data, _ := json.Marshal(i) // All of its free-form values came from JSON.
	return data
}

func decode(secret *corev1.Secret) (*Instance, error) {
	i := &Instance{resourceVersion: secret.ResourceVersion, uid: secret.UID}
	decoder := json.NewDecoder(bytes.NewReader(secret.Data[dataKey]))
	decoder.UseNumber()
	if err := decoder.Decode(i); err != nil {
		return nil, fmt.Errorf("the record %s is damaged: %w", secret.Name, err)
	}
	return i, nil
}

// Busy returns the records that have a sandbox or wait for one.
func (s Store) Busy(ctx context.Context) ([]*Instance, error) {
	return s.list(ctx, client.HasLabels{BusyLabel})
}

// All returns all records.
func (s Store) All(ctx context.Context) ([]*Instance, error) {
	return s.list(ctx, client.MatchingFields{"type": secretType})
}

func (s Store) list(ctx context.Context, which client.ListOption) ([]*Instance, error) {
	secrets := &corev1.SecretList{}
	if err := s.Client.List(ctx, secrets, client.InNamespace(s.Namespace), which); err != nil {
		return nil, fmt.Errorf("listing the records: %w", err)
	}

	var found []*Instance
	for n := range secrets.Items {
		if i, err := decode(&secrets.Items[n]); err != nil {
			log.FromContext(ctx).Error(err, "Leaving an instance alone")
		} else {
			found = append(found, i)
		}
	}
	return found, nil
}

// Save writes a record, unless it has changed since it was read.
func (s Store) Save(ctx context.Context, i *Instance) (err error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: Key(i.ID), ResourceVersion: i.resourceVersion},
		Type:       secretType, Data: map[string][]byte{dataKey: i.encode()},
	}
	if i.Gone || i.Sandbox != nil || len(i.Pending()) > 0 {
		secret.Labels = map[string]string{BusyLabel: "true"}
	}
	if i.Stored() {
		err = s.Client.Update(ctx, secret)
	} else {
		err = s.Client.Create(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("saving the record %s: %w", secret.Name, err)
	}
	i.resourceVersion, i.uid = secret.ResourceVersion, secret.UID
	return nil
}

// Delete removes a record, unless it has changed since it was read.
func (s Store) Delete(ctx context.Context, i *Instance) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: Key(i.ID)}}
	return client.IgnoreNotFound(s.Client.Delete(ctx, secret, client.Preconditions{ResourceVersion: &i.resourceVersion}))
}

// Modify applies change to the newest record of an instance, again if another writer came first.
func (s Store) Modify(ctx context.Context, id string, change func(*Instance) error) error {
	overtaken := func(err error) bool {
		return backoff.Raced(err) || apierrors.IsNotFound(err)
	}
	return retry.OnError(backoff.Contended, overtaken, func() error {
		i, err := s.Get(ctx, Key(id))
		if err != nil {
			return err
		}
		i.ID = id
		before := i.encode()
		if err := change(i); err != nil || bytes.Equal(before, i.encode()) {
			return err
		}
		return s.Save(ctx, i)
	})
}
