package await

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestARestartingServerIsWaitedOutAndARefusalIsNot(t *testing.T) {
	refusal := apierrors.NewUnauthorized("the token has ended")
	answers := []error{fmt.Errorf("dialing: %w", syscall.ECONNREFUSED), apierrors.NewServiceUnavailable("starting"), refusal, nil}

	err := Until(t.Context(), func(context.Context) (string, error) {
		answer := answers[0]
		answers = answers[1:]
		return "", answer
	})
	if !errors.Is(err, refusal) {
		t.Errorf("the wait ended with %v, want %v", err, refusal)
	}
}
