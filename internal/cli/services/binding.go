package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// NewBind returns bind.
func NewBind(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var b bindRequest
	cmd := &cobra.Command{
		Use:   "bind INSTANCE",
		Short: "Get credentials for an instance, and hand them to an application",
		Long: `Get credentials for an instance, in a Secret. With --to, wait for them and give the Secret's keys to
a workload's containers as environment variables, which rolls it out. --to also takes a binding that exists.`,
		Example: `  slipway bind db --to dc/web
  slipway bind db --name reports --secret-name reports-db --wait`,
	}
	flags := cmd.Flags()
	flags.StringVar(&b.name, "name", "", "the binding's name (default: the instance's)")
	flags.StringVar(&b.secret, "secret-name", "", "the Secret's name (default: the binding's)")
	flags.StringSliceVar(&b.to, "to", nil, "a deployment config, Deployment, StatefulSet or DaemonSet, such as dc/web; implies --wait")
	flags.StringVar(&b.prefix, "prefix", "", "with --to, a prefix for the names of the variables")
	b.given.add(cmd)
	return request(cmd, f, streams, "serviceinstances", b.run)
}

type bindRequest struct {
	name, secret, prefix string
	to                   []string
	given                parameterFlags
}

func (b *bindRequest) run(ctx context.Context, s *session, instance string) error {
	if b.prefix != "" && len(b.to) == 0 {
		return errors.New("--prefix needs --to")
	}
	var workloads []string
	for _, name := range b.to {
		w, err := s.workload(name)
		if err != nil {
			return err
		}
		workloads = append(workloads, w.name())
	}
	binding, err := b.create(ctx, s, instance)
	if err != nil {
		return err
	}
	if len(workloads) > 0 {
		// Pods cannot start without the Secret, so the workload is left alone until it is there.
		s.wait = true
		if err := s.follow(ctx, binding); err != nil {
			return err
		}
		if err := s.handOver(ctx, binding, workloads, b.prefix); err != nil {
			return err
		}
	}
	return s.finish(ctx, binding, "created", "bound")
}

func (b *bindRequest) create(ctx context.Context, s *session, name string) (*sc.ServiceBinding, error) {
	instance := &sc.ServiceInstance{ObjectMeta: s.meta(name)}
	if err := s.refresh(ctx, instance); err != nil {
		return nil, err
	}
	binding := &sc.ServiceBinding{ObjectMeta: s.meta(cmp.Or(b.name, name))}
	switch err := s.refresh(ctx, binding); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, err
	case len(b.to) == 0 || b.given.given() || binding.Spec.InstanceRef.Name != name || b.secret != "" && b.secret != secretOf(binding):
		return nil, fmt.Errorf("binding %q already exists; choose another --name", binding.Name)
	case binding.DeletionTimestamp != nil:
		return nil, fmt.Errorf("binding %q is being deleted; wait for that, or choose another --name", binding.Name)
	default:
		return binding, nil
	}

	if instance.Status.ProvisionStatus != sc.Provisioned && meta.IsStatusConditionTrue(instance.Status.Conditions, sc.ConditionFailed) {
		return nil, fmt.Errorf(`instance %q could not be provisioned; "slipway update-service %s" tries again`, name, name)
	}
	o, plan, err := s.ordered(ctx, instance)
	if err != nil {
		return nil, err
	}
	var schema *runtime.RawExtension
	if plan != nil {
		if schema = plan.PlanSpec().ServiceBindingCreateParameterSchema; !o.bindable(plan) {
			return nil, fmt.Errorf("plan %q of class %q cannot be bound", nameOf(plan), nameOf(o.class))
		}
	}
	binding.Spec.InstanceRef.Name, binding.Spec.SecretName = name, b.secret
	if err := b.given.apply(&binding.Spec.RequestSpec, schema); err != nil {
		return nil, err
	}
	if err := s.checkParameters(ctx, &binding.Spec.RequestSpec, nil, schema); err != nil {
		return nil, err
	}
	return binding, s.Create(ctx, binding)
}

func secretOf(binding *sc.ServiceBinding) string {
	return cmp.Or(binding.Spec.SecretName, binding.Name)
}

// NewUnbind returns unbind.
func NewUnbind(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var abandon bool
	cmd := &cobra.Command{
		Use:   "unbind (BINDING | INSTANCE)",
		Short: "Revoke a binding's credentials",
		Long: `Revoke a binding's credentials and delete its Secret, after taking it from the workloads that
"bind --to" gave it to. If no binding has the name, all bindings of the instance of that name go.`,
		Example: "  slipway unbind db --wait",
	}
	cmd.Flags().BoolVar(&abandon, "abandon", false, "let go without asking the broker, so the credentials stay valid")
	return request(cmd, f, streams, "servicebindings", func(ctx context.Context, s *session, name string) error {
		bindings := []*sc.ServiceBinding{{ObjectMeta: s.meta(name)}}
		err := s.refresh(ctx, bindings[0])
		if apierrors.IsNotFound(err) {
			if bindings, err = s.bindingsOf(ctx, name); err == nil && len(bindings) == 0 {
				err = fmt.Errorf("there is no binding named %q, and none to an instance of that name", name)
			}
		}
		if err == nil {
			err = s.unbind(ctx, bindings, abandon)
		}
		for _, binding := range bindings {
			if err == nil {
				err = s.finish(ctx, binding, outcome(abandon, "unbinding"), outcome(abandon, "unbound"))
			}
		}
		return err
	})
}

func (s *session) unbind(ctx context.Context, bindings []*sc.ServiceBinding, abandon bool) error {
	for _, binding := range bindings {
		if err := s.takeBack(binding); err != nil {
			return err
		}
		if err := s.remove(ctx, binding, abandon); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (s *session) bindingsOf(ctx context.Context, instance string) ([]*sc.ServiceBinding, error) {
	var list sc.ServiceBindingList
	err := s.List(ctx, &list, client.InNamespace(s.Namespace))
	var bindings []*sc.ServiceBinding
	for _, binding := range list.Items {
		if binding.Spec.InstanceRef.Name == instance {
			bindings = append(bindings, &binding)
		}
	}
	return bindings, err
}

func namesOf(bindings []*sc.ServiceBinding) (names []string) {
	for _, binding := range bindings {
		names = append(names, binding.Name)
	}
	return names
}

// NewRotate returns rotate.
func NewRotate(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var overlap time.Duration
	cmd := &cobra.Command{
		Use:   "rotate BINDING",
		Short: "Replace a binding's credentials",
		Long: `Replace a binding's credentials, or try a failed bind again. The old credentials are revoked after an overlap.
If "bind --to" gave them to workloads, this waits for the new ones and restarts those workloads.`,
		Example: "  slipway rotate db --overlap 1h --wait",
	}
	cmd.Flags().DurationVar(&overlap, "overlap", 0, "how long replaced credentials stay valid, from now on (default: the binding's, at first 10m)")
	return request(cmd, f, streams, "servicebindings", func(ctx context.Context, s *session, name string) error {
		binding := &sc.ServiceBinding{ObjectMeta: s.meta(name)}
		err := s.modify(ctx, binding, func() error {
			if binding.DeletionTimestamp != nil {
				return fmt.Errorf("binding %q is being deleted", name)
			}
			if binding.Spec.RotateRequests++; cmd.Flags().Changed("overlap") {
				binding.Spec.RotationOverlap = &metav1.Duration{Duration: overlap}
			}
			return nil
		})
		if err == nil && len(holders(binding)) > 0 {
			s.wait = true
			if err = s.follow(ctx, binding); err == nil {
				err = s.restartHolders(binding)
			}
		}
		if err != nil {
			return err
		}
		return s.finish(ctx, binding, "rotating", "rotated")
	})
}

// holdersAnnotation lists the workloads that a binding's Secret was handed to.
const holdersAnnotation = "slipway.io/bound-to"

func holders(binding *sc.ServiceBinding) []string {
	return strings.FieldsFunc(binding.Annotations[holdersAnnotation], func(r rune) bool { return r == ',' })
}

func addHolders(binding *sc.ServiceBinding, names []string) {
	all := append(holders(binding), names...)
	slices.Sort(all)
	annotate(binding, holdersAnnotation, strings.Join(slices.Compact(all), ","))
}
