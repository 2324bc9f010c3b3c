package backoff

import (
	"context"
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestATimeoutIsNoRefusal(t *testing.T) {
	forbidden := func(why string) error { return apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New(why)) }
	invalid := func(why *field.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{}, "a", field.ErrorList{why})
	}

	for err, want := range map[error]bool{
		fmt.Errorf("creating: %w", forbidden("exceeded quota")):      true,
		invalid(field.Required(nil, "")):                             true,
		forbidden("status unknown for quota: q"):                     false,
		invalid(field.InternalError(nil, errors.New("review lost"))): false,
		apierrors.NewServiceUnavailable("busy"):                      false,
		fmt.Errorf("creating: %w", context.DeadlineExceeded):         false,
	} {
		if Refused(err) != want {
			t.Errorf("%v: want %t", err, want)
		}
	}
}
