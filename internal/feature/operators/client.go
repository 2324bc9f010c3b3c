package operators

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/render"
)

// Client reads and writes the configuration and operator resources for one operator. It reads
// live, so it never acts on a state that it has itself replaced.
type Client struct{ api client.Client }

// NewClient returns a client on api, which must read live.
func NewClient(api client.Client) *Client { return &Client{api: api} }

// Read returns a kind's object. One that is missing is returned empty.
func (c *Client) Read(ctx context.Context, kind *kinds.Kind) (*unstructured.Unstructured, error) {
	obj := kind.Empty()
	if err := c.api.Get(ctx, kind.Key, obj); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading %s: %w", kind, err)
	}
	return obj, nil
}

// Ensure returns a kind's object. One that is missing is made again, as it was shipped.
func (c *Client) Ensure(ctx context.Context, kind *kinds.Kind) (*unstructured.Unstructured, error) {
	obj := kind.Default()
	if err := c.ensure(ctx, obj); err != nil {
		return nil, err
	}
	return obj, nil
}

func (c *Client) ensure(ctx context.Context, obj *unstructured.Unstructured) error {
	err := c.api.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	if apierrors.IsNotFound(err) {
		// kube-apiserver holds back a create while the CRD is new, but not an apply.
		err = c.api.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("slipway-operators"))
	}
	if err != nil {
		return fmt.Errorf("getting %s: %w", describe(obj), err)
	}
	return nil
}

// Section decodes one top-level field of obj, such as its spec.
func Section[T any](obj *unstructured.Unstructured, name string) (T, error) {
	typed, err := render.Decode[T](obj.Object[name])
	if err != nil {
		return *new(T), fmt.Errorf("reading the %s of %s: %w", name, describe(obj), err)
	}
	return typed, nil
}

// Edit changes the spec or status of obj, and writes it if that made a difference. Every field
// that T has is replaced whole, or removed. Fields that T does not have are kept.
func Edit[T any](ctx context.Context, c *Client, obj *unstructured.Unstructured, section string, change func(*T)) (wrote bool, err error) {
	typed, err := Section[T](obj, section)
	if err != nil && section != "status" { // A status is ours, and can be made anew.
		return false, err
	}
	readable := err == nil
	before, err := render.Fields(&typed)
	if err != nil {
		return false, err
	}
	change(&typed)
	after, err := render.Fields(&typed)
	if err != nil || readable && reflect.DeepEqual(before, after) {
		return false, err
	}

	edited := obj.DeepCopy()
	stored, _ := edited.Object[section].(map[string]any)
	edited.Object[section] = replaceKnown(stored, after, reflect.TypeFor[T]())
	if section == "status" {
		err = c.api.Status().Update(ctx, edited)
	} else {
		err = c.api.Update(ctx, edited)
	}
	if err != nil {
		return false, fmt.Errorf("writing the %s of %s: %w", section, describe(obj), err)
	}
	*obj = *edited
	return true, nil
}

// replaceKnown never merges: a merge would bring back whatever had been taken out of known.
func replaceKnown(stored, known map[string]any, of reflect.Type) map[string]any {
	replaced := map[string]any{}
	maps.Copy(replaced, stored)
	for _, field := range reflect.VisibleFields(of) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(replaced, name)
	}
	maps.Copy(replaced, known)
	return replaced
}

func describe(obj *unstructured.Unstructured) string { return obj.GetKind() + " " + obj.GetName() }
