// Package records stores the objects of the aggregated API server in the
// cluster that it extends, so that the server needs no database of its own.
//
// Each object is kept in a record: a custom resource of a private group, with
// the object's namespace and labels, whose resourceVersion is the object's.
package records

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Group is the private API group of records.
	Group = "records.slipway.internal"
	// Version is the version of the record format.
	Version = "v1"
	// Guard is the finalizer that a record holds while its object has any.
	// Namespace deletion removes records directly, and must wait for them too.
	Guard = Group + "/guard"
	// UnreadableAnnotation marks a placeholder, and says what is wrong with its record.
	UnreadableAnnotation = Group + "/unreadable"

	digestPrefix = "sha256--"
)

// Object is an API object with the usual metadata.
type Object = client.Object

// record is the stored format. Fields may be added, and none may change.
type record struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Object content `json:"object"`
}

// content repeats the object's identity outside its data, so that the
// placeholder for damaged data is still the owner of its dependents.
type content struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	// Data is the object as JSON, with apiVersion and kind, less resourceVersion.
	Data string `json:"data"`
}

type recordList struct {
	metav1.ListMeta `json:"metadata"`

	Items []record `json:"items"`
}

// Unreadable reports whether obj is the placeholder for a damaged record. It
// says nothing of what its user wants, so controllers must not act on it.
func Unreadable(obj metav1.Object) bool {
	_, found := obj.GetAnnotations()[UnreadableAnnotation]
	return found
}

// recordName is the object's own name wherever a custom resource may have it.
// Images, users and tokens have names that it may not.
func recordName(name string) string {
	if len(validation.IsDNS1123Subdomain(name)) == 0 && !strings.HasPrefix(name, digestPrefix) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return digestPrefix + hex.EncodeToString(sum[:])
}

// encode makes the record for obj. The record that it replaces, if any, is old.
func (s *Storage) encode(obj runtime.Object, old *record) (*record, error) {
	o, ok := obj.DeepCopyObject().(Object)
	if !ok {
		return nil, fmt.Errorf("%T has no object metadata", obj)
	}
	o.SetResourceVersion("")
	o.GetObjectKind().SetGroupVersionKind(s.kind.GroupVersionKind)
	data, err := json.Marshal(o)
	if err != nil {
		return nil, fmt.Errorf("encoding %s %q: %w", s.kind.Kind, o.GetName(), err)
	}
	rec := &record{
		TypeMeta:   metav1.TypeMeta{APIVersion: Group + "/" + Version, Kind: s.kind.recordKind()},
		ObjectMeta: metav1.ObjectMeta{Name: recordName(o.GetName()), Namespace: o.GetNamespace()},
		Object:     content{Name: o.GetName(), UID: o.GetUID(), Data: string(data)},
	}
	if old != nil {
		rec.ObjectMeta = *old.DeepCopy()
		// One empty entry switches field tracking off, which a record has no use for.
		rec.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	}
	rec.Labels = o.GetLabels()
	// A record that is being deleted can lose its guard, but not gain one.
	rec.setGuard(len(o.GetFinalizers()) > 0 && (rec.DeletionTimestamp == nil || rec.guarded()))
	return rec, nil
}

func (r *record) guarded() bool { return slices.Contains(r.Finalizers, Guard) }

func (r *record) setGuard(on bool) {
	r.Finalizers = slices.DeleteFunc(r.Finalizers, func(f string) bool { return f == Guard })
	if on {
		r.Finalizers = append(r.Finalizers, Guard)
	}
}

// decode returns the record's object, or a placeholder if that cannot be read:
// one damaged record must not break every list and informer of its kind.
func (s *Storage) decode(rec *record) Object {
	obj := s.newObject()
	if err := s.unmarshal(rec, obj); err != nil {
		obj = s.newObject()
		obj.SetName(rec.Object.Name)
		obj.SetNamespace(rec.Namespace)
		obj.SetUID(rec.Object.UID)
		obj.SetLabels(rec.Labels)
		obj.SetCreationTimestamp(rec.CreationTimestamp)
		obj.SetAnnotations(map[string]string{UnreadableAnnotation: err.Error()})
	}
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	obj.SetResourceVersion(rec.ResourceVersion)
	return obj
}

func (s *Storage) unmarshal(rec *record, obj Object) error {
	if err := utiljson.Unmarshal([]byte(rec.Object.Data), obj); err != nil {
		return fmt.Errorf("the stored data is damaged: %w", err)
	}
	if got := obj.GetObjectKind().GroupVersionKind(); got != s.kind.GroupVersionKind {
		return fmt.Errorf("the stored data has kind %q and apiVersion %q", got.Kind, got.GroupVersion())
	}
	if obj.GetName() != rec.Object.Name || obj.GetNamespace() != rec.Namespace || obj.GetUID() != rec.Object.UID {
		return errors.New("the stored data describes another object")
	}
	return nil
}
