//go:build linux

package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/compatibility"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/version/verflag"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

// apiserver is Kubernetes' own, with one more path. `oc login` looks for the OAuth
// server outside /apis, where aggregation does not reach, and a proxy in front
// would break client certificates.
type apiserver struct {
	options       *options.ServerRunOptions
	oauthMetadata string
}

func newAPIServer() *cobra.Command {
	a := &apiserver{options: options.NewServerRunOptions()}
	cmd := &cobra.Command{
		Use: "kube-apiserver", Args: cobra.NoArgs, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			return a.options.GenericServerRunOptions.ComponentGlobalsRegistry.Set()
		},
		RunE: func(*cobra.Command, []string) error { return a.run(server.SetupSignalContext()) },
	}
	for _, flags := range a.options.Flags().FlagSets {
		cmd.Flags().AddFlagSet(flags)
	}
	cmd.Flags().StringVar(&a.oauthMetadata, "oauth-metadata-file", "", "a file to serve as /.well-known/oauth-authorization-server")
	return cmd
}

func (a *apiserver) run(ctx context.Context) error {
	verflag.PrintAndExitIfRequested()
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	gates := a.options.GenericServerRunOptions.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
	if err := logsapi.ValidateAndApply(a.options.Logs, gates); err != nil {
		return err
	}
	config, err := a.configure(ctx)
	if err != nil {
		return err
	}
	chain, err := app.CreateServerChain(config)
	if err != nil {
		return err
	}
	if a.oauthMetadata != "" {
		chain.GenericAPIServer.Handler.NonGoRestfulMux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, a.oauthMetadata)
		})
	}
	prepared, err := chain.PrepareRun()
	if err != nil {
		return err
	}
	return prepared.Run(ctx)
}

func (a *apiserver) configure(ctx context.Context) (none app.CompletedConfig, _ error) {
	completed, err := a.options.Complete(ctx)
	if err != nil {
		return none, err
	}
	completed.InformerName, err = cache.NewInformerName("kube-apiserver")
	if err := errors.Join(append(completed.Validate(), err)...); err != nil {
		return none, err
	}
	config, err := app.NewConfig(completed)
	if err != nil {
		return none, err
	}

	retryUncheckedTokens(&config.Aggregator.GenericConfig.Config)
	return config.Complete()
}
