package apiserver

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestACheckThatTimedOutIsNoVerdict(t *testing.T) {
	at, kind := field.NewPath("spec"), schema.GroupKind{Kind: "Route"}
	timedOut := field.InternalError(at, context.DeadlineExceeded)

	if err := unchecked(apierrors.NewInvalid(kind, "web", field.ErrorList{timedOut})); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("with no fault of the object: %v", err)
	}
	if err := unchecked(apierrors.NewInvalid(kind, "web", field.ErrorList{timedOut, field.Required(at, "")})); !apierrors.IsInvalid(err) {
		t.Errorf("with a fault of the object: %v", err)
	}
}
