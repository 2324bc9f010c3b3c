package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/planschema"
)

// NewRotate returns rotate.
func NewRotate(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate BINDING",
		Short: "Replace a binding's credentials",
		Long: `Replace a binding's credentials, or try a failed bind or unbind again. The old credentials are revoked after an overlap.
The platform rolls out the workloads that take them as variables, and if any workload is bound, this waits.`,
		Example: `  slipway rotate db --overlap 1h --wait

  # Correct a parameter of a binding that has failed
  slipway rotate db -p role=reader --wait`,
	}
	var given parameterFlags
	given.addForChange(cmd)
	overlapFlag := cmd.Flags().Duration("overlap", 0, "how long replaced credentials stay valid, from now on (default: the binding's, at first 10m)")

	return request(cmd, f, streams, "servicebindings", func(ctx context.Context, s *session, name string) error {
		var overlap *metav1.Duration
		if cmd.Flags().Changed("overlap") {
			overlap = &metav1.Duration{Duration: *overlapFlag}
		}
		b := &sc.ServiceBinding{ObjectMeta: s.meta(name)}
		if err := s.refresh(ctx, b); err != nil {
			return err
		}

		var err error
		sameOverlap := overlap == nil || b.Spec.RotationOverlap != nil && *overlap == *b.Spec.RotationOverlap
		switch {
		case b.DeletionTimestamp != nil:
			return s.retryDeletion(ctx, b, given.given(), "unbinding", "unbound")
		case given.given():
			err = s.rebind(ctx, b, &given, overlap)
		case !underWay(b) || !sameOverlap:
			err = binding.Rotate(ctx, s.Client, b, overlap)
		}
		if err != nil {
			return err
		}
		return s.finishRotation(ctx, b)
	})
}

// rebind changes a binding's parameters, which replaces its credentials.
func (s *session) rebind(ctx context.Context, b *sc.ServiceBinding, given *parameterFlags, overlap *metav1.Duration) error {
	instance := &sc.ServiceInstance{ObjectMeta: s.meta(b.Spec.InstanceRef.Name)}
	if err := s.refresh(ctx, instance); err != nil {
		return err
	}
	_, plan, err := s.ordered(ctx, instance)
	if err != nil {
		return err
	}

	return planschema.Update(ctx, s.Client, b, func(values *planschema.Values) error {
		if !underWay(b) {
			b.Spec.RotateRequests++
		}
		b.Spec.RotationOverlap = cmp.Or(overlap, b.Spec.RotationOverlap)

		if err := given.apply(b, values, plan, bindSchema(plan)); err != nil {
			return err
		}
		return s.checkParameters(ctx, b, *values, nil, bindSchema(plan), nil)
	})
}

func (s *session) finishRotation(ctx context.Context, b *sc.ServiceBinding) error {
	apps, err := binding.Apps(ctx, s.Client, b)
	if err != nil {
		return err
	}
	if s.wait = s.wait || len(apps) > 0; !s.wait {
		return s.finish(ctx, b, "rotating", "")
	}

	if err := s.follow(ctx, b); err != nil {
		return err
	}
	if rotated := meta.FindStatusCondition(b.Status.Conditions, sc.ConditionRotated); rotated != nil && rotated.Reason == sc.ReasonCredentialsUnchanged {
		return errors.New(rotated.Message)
	}

	restarting, waiting, err := binding.Consumers(ctx, s.Client, b)
	if err != nil {
		return err
	}
	for _, app := range restarting {
		fmt.Fprintln(s.ErrOut, app, "restarts with the new credentials")
	}
	for _, app := range waiting {
		fmt.Fprintln(s.ErrOut, "Warning:", app, "is paused or updates only on delete; roll it out before the old credentials are revoked")
	}
	return s.finish(ctx, b, "", "rotated")
}
