package operators

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/render"
	"github.com/slipway-project/slipway/internal/feature/operators/writelimit"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// Observer derives one top-level field of observedConfig from one configuration object. No two
// observers of an operator share a field, so their order cannot matter.
type Observer struct {
	Source *kinds.Kind
	Field  string
	derive func(source *unstructured.Unstructured) (any, error)
}

// Observing makes an observer of a pure function. An empty result leaves the field out.
func Observing[Source, Fragment any](source *kinds.Kind, field string, derive func(*Source) (Fragment, error)) Observer {
	return Observer{Source: source, Field: field, derive: func(obj *unstructured.Unstructured) (any, error) {
		typed, err := render.Decode[Source](obj.Object)
		if err != nil {
			return nil, err
		}
		fragment, err := derive(&typed)
		if err != nil {
			return nil, err
		}
		fields, err := render.Fields(map[string]any{field: fragment})
		return fields[field], err
	}}
}

// Observe builds an observedConfig from nothing. Of the previous one it takes only the fields
// whose source cannot be read now, and the error says which those are.
func Observe(ctx context.Context, from *Client, observers []Observer, previous map[string]any) (map[string]any, error) {
	observed, sources := map[string]any{}, map[*kinds.Kind]*unstructured.Unstructured{}
	var failures error
	for _, o := range observers {
		var fragment any
		var err error
		if sources[o.Source] == nil {
			sources[o.Source], err = from.Ensure(ctx, o.Source)
		}
		if err == nil {
			fragment, err = o.derive(sources[o.Source])
		}
		if err != nil {
			fragment, failures = previous[o.Field], errors.Join(failures, fmt.Errorf("%s keeps its last value: %s: %w", o.Field, o.Source, err))
		}
		if !kinds.Unset(fragment) {
			observed[o.Field] = fragment
		}
	}
	return observed, failures
}

// observedChange is kept in an annotation. Being written with the change, it outlives a crash.
type observedChange struct {
	Paths []string  `json:"paths"`
	At    time.Time `json:"at"`
}

// saveObserved replaces the observedConfig of an operator's resource, and tells of its last change.
func (o *running) saveObserved(ctx context.Context, resource *unstructured.Unstructured, observed map[string]any) error {
	tell := func() {
		var change observedChange
		if json.Unmarshal([]byte(resource.GetAnnotations()[writelimit.ChangeNote]), &change) == nil {
			o.events.Tell(resource, events.Outcome{
				Reason: "ObservedConfigChanged", Message: "Observed a change of " + strings.Join(change.Paths, ", "), At: change.At,
			})
		}
	}
	tell()
	edited := resource.DeepCopy()
	wrote, err := Edit(ctx, o.client, edited, "spec", func(s *Spec) {
		change, _ := json.Marshal(observedChange{changedPaths(s.ObservedConfig, observed), time.Now()})
		edited.SetAnnotations(labels.Merge(edited.GetAnnotations(), labels.Set{writelimit.ChangeNote: string(change)}))
		s.ObservedConfig = observed
	})
	if wrote {
		*resource = *edited
		tell()
	} else if err != nil && !apierrors.IsConflict(err) {
		o.events.Warning(resource, "ObservedConfigWriteError", err.Error())
	}
	return err
}

func changedPaths(before, after map[string]any) []string {
	paths := append(render.Leaves(before), render.Leaves(after)...)
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		was, _, _ := unstructured.NestedFieldNoCopy(before, strings.Split(path, ".")...)
		is, _, _ := unstructured.NestedFieldNoCopy(after, strings.Split(path, ".")...)
		return reflect.DeepEqual(was, is)
	})
}
