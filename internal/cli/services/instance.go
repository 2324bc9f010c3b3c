package services

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
)

// NewProvision returns provision.
func NewProvision(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var className, planName, broker string
	var given parameterFlags
	cmd := &cobra.Command{
		Use:   "provision NAME --class CLASS [--plan PLAN]",
		Short: "Order an instance of a service",
		Long:  "Order an instance of a service. If the same order exists already, this goes on with it.",
		Example: `  slipway provision db --class postgresql --plan dev -p postgresql_database=shop --wait

  # Take parameters from the key "params" of the Secret "db-admin"
  slipway provision db --class postgresql --plan prod --params-from db-admin/params`,
	}
	cmd.Flags().StringVar(&className, "class", "", `the service, as "slipway marketplace" lists it`)
	cmd.Flags().StringVar(&planName, "plan", "", "the plan; not needed if there is only one")
	cmd.Flags().StringVar(&broker, "broker", "", "the broker, if several offer the class")
	given.add(cmd)
	cmdutil.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("class", completeOffers(f, streams, classChoices)),
		cmd.RegisterFlagCompletionFunc("broker", completeOffers(f, streams, brokerChoices)),
		cmd.RegisterFlagCompletionFunc("plan", completeOffers(f, streams, planChoices))))

	return request(cmd, f, streams, "", func(ctx context.Context, s *session, name string) error {
		offers, err := s.onOffer(ctx, broker)
		if err != nil {
			return err
		}
		o, err := findClass(offers, className)
		if err != nil {
			return err
		}
		plan, err := findPlan(o, planName)
		if err != nil {
			return err
		}

		instance, schema := &sc.ServiceInstance{ObjectMeta: s.meta(name)}, plan.PlanSpec().InstanceCreateParameterSchema
		instance.Spec.PlanReference = classReference(o.Class, broker != "")
		planschema.SetPlan(&instance.Spec.PlanReference, plan)
		var values planschema.Values
		if err := given.apply(instance, &values, plan, schema); err != nil {
			return err
		}
		if err := s.checkParameters(ctx, instance, values, parameters.Defaults(o.Class, plan), schema, nil); err != nil {
			return err
		}

		wanted := instance.DeepCopy()
		switch err := planschema.Create(ctx, s.Client, instance, values); {
		case apierrors.IsAlreadyExists(err):
			return s.resumeOrder(ctx, wanted, values, plan)
		case err != nil:
			return err
		}
		return s.finish(ctx, instance, "created", "provisioned")
	})
}

// resumeOrder goes on with the instance that an earlier run has made, if it is the one that is wanted.
func (s *session) resumeOrder(ctx context.Context, wanted *sc.ServiceInstance, values planschema.Values, plan sc.Plan) error {
	existing := &sc.ServiceInstance{ObjectMeta: s.meta(wanted.Name)}
	if err := s.refresh(ctx, existing); err != nil {
		return err
	}
	same, err := s.sameParameters(ctx, existing, wanted, values)

	_, planName := offering.Refs(existing)
	samePlan := existing.Spec.PlanReference == wanted.Spec.PlanReference || planName == plan.GetName() && offering.ScopeOf(existing) == offering.ScopeOf(wanted)
	switch {
	case err != nil:
		return err
	case existing.DeletionTimestamp != nil:
		return fmt.Errorf("instance %q is being deleted; wait for that, or choose another name", wanted.Name)
	case !same || !samePlan:
		return fmt.Errorf(`instance %q already exists, with other settings; "slipway update-service %s" changes it`, wanted.Name, wanted.Name)
	}
	return s.finish(ctx, existing, "unchanged", "provisioned")
}

// classReference names a class as people do or, where that could mean another broker's, by its object.
func classReference(class sc.Class, exact bool) sc.PlanReference {
	switch cluster := class.GetNamespace() == ""; {
	case cluster && exact:
		return sc.PlanReference{ClusterServiceClassName: class.GetName()}
	case cluster:
		return sc.PlanReference{ClusterServiceClassExternalName: nameOf(class)}
	case exact:
		return sc.PlanReference{ServiceClassName: class.GetName()}
	}
	return sc.PlanReference{ServiceClassExternalName: nameOf(class)}
}

// NewDeprovision returns deprovision.
func NewDeprovision(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var abandon, unbind bool
	cmd := &cobra.Command{
		Use:   "deprovision NAME",
		Short: "Delete an instance of a service, with its data",
		Example: `  slipway deprovision db --unbind --wait

  # Forget an instance whose broker is gone for good
  slipway deprovision db --abandon`,
	}
	cmd.Flags().BoolVar(&unbind, "unbind", false, "delete the instance's bindings first")
	cmd.Flags().BoolVar(&abandon, "abandon", false, "let go of the instance and its bindings without asking the broker, which keeps what it holds")
	return request(cmd, f, streams, "serviceinstances", func(ctx context.Context, s *session, name string) error {
		instance := &sc.ServiceInstance{ObjectMeta: s.meta(name)}
		if err := s.refresh(ctx, instance); err != nil {
			return err
		}
		bindings, err := binding.List(ctx, s.Client, s.Namespace, name)
		if err != nil {
			return err
		}

		// A deletion cannot be taken back, so one that would only hang is not begun.
		var inUse []string
		for _, b := range bindings {
			if b.DeletionTimestamp == nil {
				inUse = append(inUse, b.Name)
			}
		}
		if len(inUse) > 0 && !unbind && !abandon {
			return fmt.Errorf("instance %q is still bound by %s; unbind first, or add --unbind", name, strings.Join(inUse, ", "))
		}

		if err := s.unbind(ctx, bindings, abandon); err != nil {
			return err
		}
		if err := binding.Delete(ctx, s.Client, instance, abandon); err != nil {
			return err
		}

		for _, b := range bindings {
			if s.wait {
				if err := s.follow(ctx, b); err != nil {
					return err
				}
			}
		}
		return s.finish(ctx, instance, outcome(abandon, "deprovisioning"), outcome(abandon, "deprovisioned"))
	})
}
