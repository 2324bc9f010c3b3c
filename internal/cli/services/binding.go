package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/planschema"
)

// NewBind returns bind.
func NewBind(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var r bindRequest
	cmd := &cobra.Command{
		Use:   "bind INSTANCE",
		Short: "Get credentials for an instance, and hand them to an application",
		Long: `Get credentials for an instance, in a Secret. With --to, give the Secret's keys to a workload's containers
as environment variables, which rolls it out. If the binding exists already, this goes on with it.`,
		Example: `  slipway bind db --to dc/web
  slipway bind db --name reports --secret-name reports-db --wait`,
	}

	flags := cmd.Flags()
	flags.StringVar(&r.name, "name", "", "the binding's name (default: the instance's)")
	flags.StringVar(&r.secret, "secret-name", "", "the Secret's name (default: the binding's)")
	flags.StringSliceVar(&r.to, "to", nil, "a deployment config, Deployment, StatefulSet or DaemonSet, such as dc/web; implies --wait")
	flags.StringVar(&r.prefix, "prefix", "", "with --to, a prefix for the names of the variables")
	r.given.add(cmd)
	cmdutil.CheckErr(cmd.RegisterFlagCompletionFunc("to", completeApps(f)))
	return request(cmd, f, streams, "serviceinstances", r.run)
}

type bindRequest struct {
	name, secret, prefix string
	to                   []string
	given                parameterFlags
}

func (r *bindRequest) run(ctx context.Context, s *session, instance string) error {
	if r.prefix != "" && len(r.to) == 0 {
		return errors.New("--prefix needs --to")
	}
	apps, err := s.apps(r.to)
	if err = cmp.Or(err, binding.CheckPrefix(r.prefix)); err != nil {
		return err
	}

	b, asked, err := r.create(ctx, s, instance)
	if err != nil {
		return err
	}

	if len(apps) > 0 {
		// After the first attach the platform finishes the job, should this command be interrupted.
		s.wait = true
		if err := s.attach(ctx, b, apps, r.prefix); err != nil {
			return err
		}
		if err := s.follow(ctx, b); err != nil {
			return err
		}
		if err := s.attach(ctx, b, apps, r.prefix); err != nil {
			return err
		}
		s.tell(ctx, apps, fmt.Sprintf("gets the keys of Secret %q as environment variables", binding.SecretName(b)))
	}
	return s.finish(ctx, b, asked, "bound")
}

// create makes the binding, or finds the one that an earlier run has made. It says which it was.
func (r *bindRequest) create(ctx context.Context, s *session, name string) (_ *sc.ServiceBinding, asked string, _ error) {
	instance := &sc.ServiceInstance{ObjectMeta: s.meta(name)}
	if err := s.refresh(ctx, instance); err != nil {
		return nil, "", err
	}
	o, plan, err := s.ordered(ctx, instance)
	if err != nil {
		return nil, "", err
	}

	b := &sc.ServiceBinding{ObjectMeta: s.meta(cmp.Or(r.name, name))}
	b.Spec.InstanceRef.Name, b.Spec.SecretName = name, r.secret
	var values planschema.Values
	if err := r.given.apply(b, &values, plan, bindSchema(plan)); err != nil {
		return nil, "", err
	}

	existing := &sc.ServiceBinding{ObjectMeta: b.ObjectMeta}
	if err := s.refresh(ctx, existing); err == nil {
		return existing, "unchanged", r.checkSame(ctx, s, existing, b, values)
	} else if !apierrors.IsNotFound(err) {
		return nil, "", err
	}

	switch {
	case instance.Status.ProvisionStatus != sc.Provisioned && meta.IsStatusConditionTrue(instance.Status.Conditions, sc.ConditionFailed):
		return nil, "", fmt.Errorf(`instance %q could not be provisioned; "slipway update-service %s" tries again`, name, name)
	case plan != nil && !planschema.Bindable(o.Class, plan):
		return nil, "", fmt.Errorf("plan %q of class %q cannot be bound", nameOf(plan), nameOf(o.Class))
	}
	if err := s.checkParameters(ctx, b, values, nil, bindSchema(plan), nil); err != nil {
		return nil, "", err
	}
	return b, "created", planschema.Create(ctx, s.Client, b, values)
}

// checkSame fails unless a binding that exists is what was asked for.
func (r *bindRequest) checkSame(ctx context.Context, s *session, existing, wanted *sc.ServiceBinding, values planschema.Values) error {
	if existing.DeletionTimestamp != nil {
		return fmt.Errorf("binding %q is being deleted; wait for that, or choose another --name", existing.Name)
	}

	same := existing.Spec.InstanceRef == wanted.Spec.InstanceRef && (r.secret == "" || r.secret == binding.SecretName(existing))
	if same && r.given.given() {
		var err error
		if same, err = s.sameParameters(ctx, existing, wanted, values); err != nil {
			return err
		}
	}
	if !same {
		return fmt.Errorf("binding %q already exists, with other settings; choose another --name", existing.Name)
	}
	return nil
}

func bindSchema(plan sc.Plan) *runtime.RawExtension {
	if plan == nil {
		return nil
	}
	return plan.PlanSpec().ServiceBindingCreateParameterSchema
}

// NewUnbind returns unbind.
func NewUnbind(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unbind (BINDING | INSTANCE)",
		Short: "Revoke a binding's credentials",
		Long: `Take a binding's Secret out of the environment of all workloads, revoke its credentials and delete it.
If no binding has the name, all bindings of the instance of that name go.`,
		Example: `  slipway unbind db --wait

  # Keep the binding for its other workloads
  slipway unbind db --from dc/web`,
	}
	abandon := cmd.Flags().Bool("abandon", false, "let go without asking the broker, so the credentials stay valid")
	from := cmd.Flags().StringSlice("from", nil, "only take the credentials from this workload, such as dc/web; they stay valid")
	cmd.MarkFlagsMutuallyExclusive("abandon", "from")
	cmdutil.CheckErr(cmd.RegisterFlagCompletionFunc("from", completeApps(f)))

	return request(cmd, f, streams, "servicebindings", func(ctx context.Context, s *session, name string) error {
		bindings, err := s.bindingsNamed(ctx, name)
		if err != nil {
			return err
		}
		if len(*from) > 0 {
			return s.detach(ctx, bindings, *from)
		}

		if err := s.unbind(ctx, bindings, *abandon); err != nil {
			return err
		}
		for _, b := range bindings {
			if err := s.finish(ctx, b, outcome(*abandon, "unbinding"), outcome(*abandon, "unbound")); err != nil {
				return err
			}
		}
		return nil
	})
}

// bindingsNamed returns the binding of a name, or else those of the instance of that name.
func (s *session) bindingsNamed(ctx context.Context, name string) ([]*sc.ServiceBinding, error) {
	b := &sc.ServiceBinding{ObjectMeta: s.meta(name)}
	if err := s.refresh(ctx, b); !apierrors.IsNotFound(err) {
		return []*sc.ServiceBinding{b}, err
	}

	bindings, err := binding.List(ctx, s.Client, s.Namespace, name)
	if err == nil && len(bindings) == 0 {
		err = fmt.Errorf("there is no binding named %q, and none to an instance of that name", name)
	}
	return bindings, err
}

func (s *session) unbind(ctx context.Context, bindings []*sc.ServiceBinding, abandon bool) error {
	for _, b := range bindings {
		apps, err := binding.Apps(ctx, s.Client, b)
		if err != nil {
			return err
		}
		if err := binding.Unbind(ctx, s.Client, b, abandon); err != nil {
			return err
		}
		if err := s.tellReleased(ctx, b, apps); err != nil {
			return err
		}
	}
	return nil
}

// tellReleased says which apps have lost a binding's Secret. The others read it in a way that binding did not set up.
func (s *session) tellReleased(ctx context.Context, b *sc.ServiceBinding, apps []binding.App) error {
	left, err := binding.Apps(ctx, s.Client, b)
	if err != nil {
		return err
	}

	for _, app := range apps {
		if slices.Contains(left, app) {
			fmt.Fprintf(s.ErrOut, "Warning: %s still names Secret %q in a variable or a volume; its pods cannot start once the Secret is gone\n", app, binding.SecretName(b))
		} else {
			s.tell(ctx, []binding.App{app}, fmt.Sprintf("stops using Secret %q", binding.SecretName(b)))
		}
	}
	return nil
}

func (s *session) detach(ctx context.Context, bindings []*sc.ServiceBinding, from []string) error {
	apps, err := s.apps(from)
	if err != nil {
		return err
	}

	// All are checked before any is changed.
	bound := map[*sc.ServiceBinding][]binding.App{}
	var all []binding.App
	for _, b := range bindings {
		holders, err := binding.Apps(ctx, s.Client, b)
		if err != nil {
			return err
		}
		bound[b] = slices.DeleteFunc(holders, func(app binding.App) bool { return !slices.Contains(apps, app) })
		all = append(all, bound[b]...)
	}
	for _, app := range apps {
		if !slices.Contains(all, app) {
			return fmt.Errorf(`%s does not have these credentials; "slipway instances" shows what is bound`, app)
		}
	}

	s.wait = false // No broker is asked.
	for _, b := range bindings {
		if len(bound[b]) == 0 {
			continue
		}
		for _, app := range bound[b] {
			if err := binding.Detach(ctx, s.Client, b, app); err != nil {
				return err
			}
		}
		if err := cmp.Or(s.tellReleased(ctx, b, bound[b]), s.finish(ctx, b, "detached", "")); err != nil {
			return err
		}
	}
	return nil
}
