package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// NewBroker returns broker, with register, sync and remove.
func NewBroker(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "broker COMMAND",
		Short: "Register, sync and remove service brokers",
		Long:  `Register, sync and remove service brokers. "slipway get clusterservicebrokers,servicebrokers" lists them.`,
		Run:   cmdutil.DefaultSubCommandRun(streams.ErrOut),
	}
	cmd.AddCommand(newRegister(f, streams), newSync(f, streams), newRemove(f, streams))
	return cmd
}

// brokerRequest is a request whose name is that of a broker of the cluster or, with --namespaced, of the project.
func brokerRequest(cmd *cobra.Command, f cmdutil.Factory, streams genericiooptions.IOStreams, resource string, run func(context.Context, *session, sc.Broker) error) *cobra.Command {
	namespaced := cmd.Flags().Bool("namespaced", false, "the broker is the current project's, not the whole cluster's")
	return request(cmd, f, streams, resource, func(ctx context.Context, s *session, name string) error {
		if *namespaced {
			return run(ctx, s, &sc.ServiceBroker{ObjectMeta: s.meta(name)})
		}
		err := run(ctx, s, &sc.ClusterServiceBroker{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) &&
			strings.HasPrefix(status.ErrStatus.Message, "clusterservicebrokers") {
			status.ErrStatus.Message += "; for a broker of the project, add --namespaced"
		}
		return err
	})
}

func newRegister(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var (
		spec              sc.BrokerSpec
		only              sc.CatalogRestrictions
		basic, bearer, ca string
		relist            time.Duration
	)
	cmd := &cobra.Command{
		Use:   "register NAME --url URL",
		Short: "Add a broker's services to the marketplace",
		Example: `  slipway create secret generic acme-login --from-literal username=me --from-literal password=secret
  slipway broker register acme --url https://broker.example.com --basic-secret acme-login --wait`,
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.URL, "url", "", "the broker's address")
	flags.StringVar(&basic, "basic-secret", "", "a Secret of the current project with the keys username and password")
	flags.StringVar(&bearer, "bearer-secret", "", "a Secret of the current project with the key token")
	flags.StringVar(&ca, "ca", "", "a file of PEM certificates to check the broker's against")
	flags.BoolVar(&spec.InsecureSkipTLSVerify, "skip-tls", false, "accept any certificate from the broker")
	flags.DurationVar(&relist, "relist-duration", 15*time.Minute, `how often to fetch the catalog; 0 leaves it to "broker sync"`)
	flags.StringArrayVar(&only.ServiceClass, "class-restrictions", nil, `a rule that classes must meet, such as "spec.externalName in (mysql, redis)"`)
	flags.StringArrayVar(&only.ServicePlan, "plan-restrictions", nil, `a rule that plans must meet, such as "spec.free==true"`)
	cmdutil.CheckErr(cmd.MarkFlagRequired("url"))
	cmd.MarkFlagsMutuallyExclusive("basic-secret", "bearer-secret")
	cmd.MarkFlagsMutuallyExclusive("ca", "skip-tls")

	return brokerRequest(cmd, f, streams, "", func(ctx context.Context, s *session, broker sc.Broker) (err error) {
		if ca != "" {
			if spec.CABundle, err = manifest.ReadFile(ca, 1<<20, "1 MiB for certificates"); err != nil {
				return err
			}
		}
		if relist == 0 {
			spec.RelistBehavior = sc.RelistManual
		} else if flags.Changed("relist-duration") {
			spec.RelistDuration = &metav1.Duration{Duration: relist}
		}
		if len(only.ServiceClass)+len(only.ServicePlan) > 0 {
			spec.CatalogRestrictions = &only
		}
		*broker.BrokerSpec() = spec
		if basic+bearer != "" {
			setAuth(broker, s.Key(basic+bearer), bearer != "")
		}

		switch err := s.Create(ctx, broker); {
		case apierrors.IsAlreadyExists(err):
			return s.resumeRegistration(ctx, broker)
		case err != nil:
			return err
		}
		return s.finishSync(ctx, broker, "created", "registered")
	})
}

// resumeRegistration goes on with the broker that an earlier run has made, if it is the one that is wanted.
func (s *session) resumeRegistration(ctx context.Context, broker sc.Broker) error {
	settings := func() any {
		spec := *broker.BrokerSpec()
		spec.RelistBehavior, spec.RelistRequests = cmp.Or(spec.RelistBehavior, sc.RelistDuration), 0
		secret, bearer := broker.AuthSecret()
		return []any{spec, secret, bearer}
	}

	wanted := settings()
	if err := s.refresh(ctx, broker); err != nil {
		return err
	}
	if broker.GetDeletionTimestamp() != nil || !planschema.Same(wanted, settings()) {
		return fmt.Errorf("broker %q already exists, with other settings or on its way out; edit or remove it", broker.GetName())
	}
	return s.finishSync(ctx, broker, "unchanged", "registered")
}

func setAuth(broker sc.Broker, secret client.ObjectKey, bearer bool) {
	switch broker := broker.(type) {
	case *sc.ClusterServiceBroker:
		source := &sc.SecretSource{SecretRef: sc.ObjectReference{Namespace: secret.Namespace, Name: secret.Name}}
		if broker.Spec.AuthInfo = (&sc.ClusterAuthInfo{Basic: source}); bearer {
			broker.Spec.AuthInfo = &sc.ClusterAuthInfo{Bearer: source}
		}
	case *sc.ServiceBroker:
		source := &sc.LocalSecretSource{SecretRef: sc.LocalObjectReference{Name: secret.Name}}
		if broker.Spec.AuthInfo = (&sc.AuthInfo{Basic: source}); bearer {
			broker.Spec.AuthInfo = &sc.AuthInfo{Bearer: source}
		}
	}
}

func newSync(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{Use: "sync NAME", Short: "Fetch a broker's catalog now", Example: "  slipway broker sync acme --wait"}
	return brokerRequest(cmd, f, streams, "clusterservicebrokers", func(ctx context.Context, s *session, broker sc.Broker) error {
		err := object.Edit(ctx, s.Client, broker, func() error {
			if broker.GetDeletionTimestamp() != nil {
				return fmt.Errorf("broker %q is being deleted", broker.GetName())
			}

			broker.BrokerSpec().RelistRequests++
			return nil
		})
		if err != nil {
			return err
		}
		return s.finishSync(ctx, broker, "syncing", "synced")
	})
}

func (s *session) finishSync(ctx context.Context, broker sc.Broker, asked, done string) error {
	if err := s.finish(ctx, broker, asked, done); err != nil || !s.wait {
		return err
	}
	for _, problem := range broker.BrokerStatus().Problems {
		row(s.ErrOut, "Warning: "+problem)
	}
	return nil
}

func newRemove(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var abandon bool
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a broker and its services", Example: "  slipway broker remove acme --wait"}
	cmd.Flags().BoolVar(&abandon, "abandon", false, "remove it although it has instances, which then cannot be deprovisioned")
	return brokerRequest(cmd, f, streams, "clusterservicebrokers", func(ctx context.Context, s *session, broker sc.Broker) error {
		if err := s.refresh(ctx, broker); err != nil {
			return err
		}
		if !abandon {
			if err := s.checkUnused(ctx, broker); err != nil {
				return err
			}
		}
		if err := binding.Delete(ctx, s.Client, broker, abandon); err != nil {
			return err
		}
		return s.finish(ctx, broker, "removing", "removed")
	})
}

// checkUnused keeps a deletion, which cannot be taken back, from being begun only to hang.
func (s *session) checkUnused(ctx context.Context, broker sc.Broker) error {
	var list sc.ServiceInstanceList
	if err := s.List(ctx, &list, client.InNamespace(broker.GetNamespace()), client.MatchingFields{"status.brokerName": broker.GetName()}); err != nil {
		return err
	}
	var users []string
	for _, instance := range list.Items {
		if (instance.Spec.ServiceClassRef != nil) == (broker.GetNamespace() != "") &&
			instance.DeletionTimestamp == nil && instance.Status.DeprovisionStatus == sc.CleanupRequired {
			users = append(users, instance.Namespace+"/"+instance.Name)
		}
	}
	if len(users) > 0 {
		return fmt.Errorf("broker %q still has the instances %s; deprovision them first, or add --abandon", broker.GetName(), strings.Join(users, ", "))
	}
	return nil
}
