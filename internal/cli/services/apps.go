package services

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	"github.com/spf13/cobra"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/binding"
)

// apps finds the workloads that names such as dc/web stand for.
func (s *session) apps(names []string) ([]binding.App, error) {
	var apps []binding.App
	for _, name := range names {
		if !strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q must have the form TYPE/NAME, such as dc/%s", name, name)
		}
		infos, err := s.factory.NewBuilder().Unstructured().NamespaceParam(s.Namespace).ResourceTypeOrNameArgs(false, name).Do().Infos()
		if err != nil {
			return nil, err
		}

		kind := infos[0].Mapping.GroupVersionKind
		app := binding.App{Kind: kind.Kind, Name: infos[0].Name}
		if !slices.Contains(binding.Kinds, app.Kind) || app.GroupVersionKind() != kind {
			return nil, fmt.Errorf("%s is not a deployment config, Deployment, StatefulSet or DaemonSet", name)
		}
		apps = append(apps, app)
	}
	return apps, nil
}

// attach gives apps a binding's credentials.
func (s *session) attach(ctx context.Context, b *sc.ServiceBinding, apps []binding.App, prefix string) error {
	for _, app := range apps {
		if err := binding.Attach(ctx, s.Client, b, app, prefix); err != nil {
			return err
		}
	}
	return nil
}

// tell says what has changed for apps, and names the command that a config needs if no change rolls it out.
func (s *session) tell(ctx context.Context, apps []binding.App, news string) {
	for _, app := range apps {
		config, later := &appsv1.DeploymentConfig{}, ""
		if app.Kind == binding.DeploymentConfig && s.Get(ctx, s.Key(app.Name), config) == nil && !appsutil.HasChangeTrigger(config) {
			later = fmt.Sprintf(`, once you run "slipway rollout latest dc/%s"`, app.Name)
		}
		fmt.Fprintln(s.ErrOut, app, news+later)
	}
}

func completeApps(f cmdutil.Factory) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		for _, kind := range []string{"dc", "deployment", "statefulset", "daemonset"} {
			for _, name := range completion.CompGetResource(f, kind, "") {
				names = append(names, kind+"/"+name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
