// Package offer finds the bundles in the configured registries, and keeps them in the cluster for every
// replica to offer.
package offer

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
)

const (
	registryLabel = "slipway.internal/bundle-registry"
	bundleKey     = "bundle.json"
)

var classID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// A Bundle is an image that is offered as a class.
type Bundle struct {
	Class    string `json:"class"`
	Registry string `json:"registry"`
	// Repository is its name in the registry, and Image what a pod pulls.
	Repository string    `json:"repository"`
	Image      string    `json:"image"`
	Runtime    int       `json:"runtime"`
	Spec       *apb.Spec `json:"spec"`
	// Project holds its image stream, unless it has none or everyone may pull from there.
	Project string `json:"project,omitempty"`
	// Hidden are the parameters that the administrator's Secrets give.
	Hidden []string `json:"hidden,omitempty"`
}

// PlanByID returns the plan with that id, or nil.
func (b *Bundle) PlanByID(id string) *apb.Plan {
	for i, plan := range b.Spec.Plans {
		if apb.PlanID(b.Class, plan.Name) == id {
			return &b.Spec.Plans[i]
		}
	}
	return nil
}

// A Store keeps each bundle in a ConfigMap, so the catalog outlasts a restart and a registry that is down.
type Store struct {
	// Client reads live.
	Client    client.Client
	Namespace string
}

func (s Store) place(id string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "class-" + id}}
}

// decode gives nil for a damaged entry, which the next scan of its registry replaces.
func decode(entry *corev1.ConfigMap) *Bundle {
	b := &Bundle{}
	decoder := json.NewDecoder(bytes.NewBufferString(entry.Data[bundleKey]))
	decoder.UseNumber()
	if decoder.Decode(b) != nil || b.Spec == nil {
		return nil
	}
	return b
}

// Get returns the bundle with that class id, or nil.
func (s Store) Get(ctx context.Context, id string) (*Bundle, error) {
	if !classID.MatchString(id) {
		return nil, nil
	}
	entry := s.place(id)
	if err := s.Client.Get(ctx, client.ObjectKeyFromObject(entry), entry); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return decode(entry), nil
}

// List returns all bundles.
func (s Store) List(ctx context.Context) ([]*Bundle, error) {
	entries := &corev1.ConfigMapList{}
	if err := s.Client.List(ctx, entries, client.InNamespace(s.Namespace), client.HasLabels{registryLabel}); err != nil {
		return nil, fmt.Errorf("listing the bundles: %w", err)
	}
	var bundles []*Bundle
	for i := range entries.Items {
		if b := decode(&entries.Items[i]); b != nil {
			bundles = append(bundles, b)
		}
	}
	return bundles, nil
}

// Version changes whenever a bundle does.
func (s Store) Version(ctx context.Context) (string, error) {
	bundles, err := s.List(ctx)
	return brokers.Digest(bundles), err
}

// Put offers a bundle, in place of any other of its class.
func (s Store) Put(ctx context.Context, b *Bundle) error {
	entry := s.place(apb.ClassID(b.Class))
	_, err := controllerutil.CreateOrUpdate(ctx, s.Client, entry, func() error {
		data, err := json.Marshal(b)
		metav1.SetMetaDataLabel(&entry.ObjectMeta, registryLabel, b.Registry)
		entry.Data = map[string]string{bundleKey: string(data)}
		return err
	})
	return err
}

// Remove withdraws a class. Its instances have their own copy of the bundle.
func (s Store) Remove(ctx context.Context, class string) error {
	return client.IgnoreNotFound(s.Client.Delete(ctx, s.place(apb.ClassID(class))))
}
