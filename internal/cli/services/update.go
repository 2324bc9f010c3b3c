package services

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
)

// NewUpdate returns update-service.
func NewUpdate(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var u update
	cmd := &cobra.Command{
		Use:   "update-service NAME",
		Short: "Change an instance's plan or parameters, upgrade it, or try again",
		Long: `Change an instance's plan or parameters, or upgrade it. Parameters that are not named stay as they are.
With nothing to change, the last request is sent again, which retries a failed provision, update or deprovision.`,
		Example: `  slipway update-service db --plan prod -p storage=20 --wait
  slipway update-service db --upgrade --wait`,
	}
	cmd.Flags().StringVar(&u.plan, "plan", "", "the plan to move to")
	cmd.Flags().BoolVar(&u.upgrade, "upgrade", false, "move to the version that the broker now offers for the plan")
	u.given.addForChange(cmd)
	cmdutil.CheckErr(cmd.RegisterFlagCompletionFunc("plan", completePlanChanges(f, streams)))

	return request(cmd, f, streams, "serviceinstances", func(ctx context.Context, s *session, name string) error {
		instance := &sc.ServiceInstance{ObjectMeta: s.meta(name)}
		if err := s.refresh(ctx, instance); err != nil {
			return err
		}
		if instance.DeletionTimestamp != nil {
			return s.retryDeletion(ctx, instance, u.plan != "" || u.upgrade || u.given.given(), "deprovisioning", "deprovisioned")
		}

		if err := planschema.Update(ctx, s.Client, instance, func(values *planschema.Values) error { return u.apply(ctx, s, instance, values) }); err != nil {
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

func (u *update) apply(ctx context.Context, s *session, instance *sc.ServiceInstance, values *planschema.Values) error {
	if err := u.count(instance); err != nil {
		return err
	}
	o, plan, err := s.ordered(ctx, instance)
	if err != nil {
		return err
	}

	if u.plan != "" {
		if o.Class == nil {
			return fmt.Errorf(`the class of instance %q is not in the catalog; see "slipway describe serviceinstance/%s"`, instance.Name, instance.Name)
		}
		if plan, err = findPlan(o, u.plan); err != nil {
			return err
		}
		if err := canChange(o, instance, plan); err != nil {
			return err
		}
		planschema.SetPlan(&instance.Spec.PlanReference, plan)
	}

	switch {
	case !u.given.given():
		return nil
	case plan == nil:
		return u.given.apply(instance, values, nil)
	}
	return u.changeParameters(ctx, s, instance, values, o.Class, plan)
}

// count raises the counters of requests, unless the request is one that is under way.
func (u *update) count(instance *sc.ServiceInstance) error {
	spec, status := &instance.Spec, &instance.Status
	if u.upgrade && status.AvailableUpgrade == nil {
		return fmt.Errorf("the broker offers no upgrade for instance %q", instance.Name)
	}

	if u.upgrade && status.ExternalProperties != nil && spec.UpgradeRequests <= status.ExternalProperties.UpgradeRequests {
		spec.UpgradeRequests++
	}
	if !underWay(instance) {
		spec.UpdateRequests++
	}
	return nil
}

func (u *update) changeParameters(ctx context.Context, s *session, instance *sc.ServiceInstance, values *planschema.Values, class sc.Class, plan sc.Plan) error {
	schemas, status, before := plan.PlanSpec(), &instance.Status, values.All()
	if err := u.given.apply(instance, values, plan, schemas.InstanceCreateParameterSchema, schemas.InstanceUpdateParameterSchema); err != nil {
		return err
	}
	if status.ProvisionStatus != sc.Provisioned {
		return s.checkParameters(ctx, instance, *values, parameters.Defaults(class, plan), schemas.InstanceCreateParameterSchema, nil)
	}

	var confirmed map[string]any
	if has := status.ExternalProperties; has != nil && has.Parameters != nil {
		confirmed = planschema.Decode(has.Parameters.Raw)
	}
	after := values.All()
	unchanged := func(name string) bool {
		return planschema.Same(after[name], before[name]) || planschema.Same(after[name], confirmed[name])
	}
	return s.checkParameters(ctx, instance, *values, status.DefaultProvisionParameters, schemas.InstanceUpdateParameterSchema, unchanged)
}
