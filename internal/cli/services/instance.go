package services

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
)

// NewProvision returns provision.
func NewProvision(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var className, planName, broker string
	var given parameterFlags
	cmd := &cobra.Command{
		Use:   "provision NAME --class CLASS [--plan PLAN]",
		Short: "Order an instance of a service",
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
		plan, err := o.plan(planName)
		if err != nil {
			return err
		}
		instance := &sc.ServiceInstance{ObjectMeta: s.meta(name)}
		spec, schema := &instance.Spec, plan.PlanSpec().InstanceCreateParameterSchema
		spec.PlanReference = classReference(o.class, broker != "")
		setPlan(&spec.PlanReference, plan)
		if err := given.apply(&spec.RequestSpec, schema); err != nil {
			return err
		}
		if err := s.checkParameters(ctx, &spec.RequestSpec, parameters.Defaults(o.class, plan), schema); err != nil {
			return err
		}
		if err := s.Create(ctx, instance); apierrors.IsAlreadyExists(err) {
			return fmt.Errorf(`instance %q already exists; "slipway update-service %s" changes it`, name, name)
		} else if err != nil {
			return err
		}
		return s.finish(ctx, instance, "created", "provisioned")
	})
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

// NewUpdate returns update-service.
func NewUpdate(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var u update
	cmd := &cobra.Command{
		Use:   "update-service NAME",
		Short: "Change an instance's plan or parameters, upgrade it, or try again",
		Long: `Change an instance's plan or parameters, or upgrade it. Parameters that are not named stay as they are.
With nothing to change, the last request is sent again, which retries a failed provision or update.`,
		Example: `  slipway update-service db --plan prod -p storage=20 --wait
  slipway update-service db --upgrade --wait`,
	}
	cmd.Flags().StringVar(&u.plan, "plan", "", "the plan to move to")
	cmd.Flags().BoolVar(&u.upgrade, "upgrade", false, "move to the version that the broker now offers for the plan")
	cmd.Flags().StringArrayVar(&u.given.unset, "unset", nil, "a parameter to remove")
	u.given.add(cmd)
	return request(cmd, f, streams, "serviceinstances", func(ctx context.Context, s *session, name string) error {
		instance := &sc.ServiceInstance{ObjectMeta: s.meta(name)}
		if err := s.modify(ctx, instance, func() error { return u.apply(ctx, s, instance) }); err != nil {
			return err
		}
		return s.finish(ctx, instance, "updating", "updated")
	})
}

type update struct {
	plan    string
	upgrade bool
	given   parameterFlags
}

func (u *update) apply(ctx context.Context, s *session, instance *sc.ServiceInstance) error {
	spec, status := &instance.Spec, &instance.Status
	switch {
	case instance.DeletionTimestamp != nil:
		return fmt.Errorf("instance %q is being deleted", instance.Name)
	case u.upgrade && status.AvailableUpgrade == nil:
		return fmt.Errorf("the broker offers no upgrade for instance %q", instance.Name)
	case u.upgrade:
		spec.UpgradeRequests++
	}
	spec.UpdateRequests++
	o, plan, err := s.ordered(ctx, instance)
	if err != nil {
		return err
	}
	if u.plan != "" {
		if o.class == nil {
			return fmt.Errorf(`the class of instance %q is not in the catalog; see "slipway describe serviceinstance/%s"`, instance.Name, instance.Name)
		}
		if plan, err = o.plan(u.plan); err != nil {
			return err
		}
		setPlan(&spec.PlanReference, plan)
	}
	if !u.given.given() {
		return nil
	}
	if plan == nil {
		return u.given.apply(&spec.RequestSpec)
	}
	defaults, schema := parameters.Defaults(o.class, plan), plan.PlanSpec().InstanceCreateParameterSchema
	if status.ProvisionStatus == sc.Provisioned {
		defaults, schema = status.DefaultProvisionParameters, plan.PlanSpec().InstanceUpdateParameterSchema
	}
	if err := u.given.apply(&spec.RequestSpec, plan.PlanSpec().InstanceCreateParameterSchema, schema); err != nil {
		return err
	}
	return s.checkParameters(ctx, &spec.RequestSpec, defaults, schema)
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
		bindings, err := s.bindingsOf(ctx, name)
		if err != nil {
			return err
		}
		// A deletion cannot be taken back, so one that would only hang is not begun.
		inUse := slices.DeleteFunc(slices.Clone(bindings), func(b *sc.ServiceBinding) bool { return b.DeletionTimestamp != nil })
		if len(inUse) > 0 && !unbind && !abandon {
			return fmt.Errorf("instance %q is still bound by %s; unbind first, or add --unbind", name, strings.Join(namesOf(inUse), ", "))
		}
		if err := s.unbind(ctx, bindings, abandon); err != nil {
			return err
		}
		for _, binding := range bindings {
			if s.wait {
				if err := s.follow(ctx, binding); err != nil {
					return err
				}
			}
		}
		if err := s.remove(ctx, instance, abandon); err != nil {
			return err
		}
		return s.finish(ctx, instance, outcome(abandon, "deprovisioning"), outcome(abandon, "deprovisioned"))
	})
}
