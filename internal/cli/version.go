package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/version"
)

type versions struct {
	Client     string `json:"clientVersion"`
	Kubernetes string `json:"kubernetesVersion,omitempty"`
}

func newVersion(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var clientOnly bool
	var format string
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of this program and of the cluster",
		Example: "  slipway version\n  slipway version --client -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			show, err := connect.ValuePrinter(format, printVersions)
			if err != nil {
				return fmt.Errorf("-o must be json or yaml, not %q", format)
			}

			v := versions{Client: version.String()}
			var askErr error
			if !clientOnly {
				// This program's version is printed whatever the cluster says, and needs none.
				if askErr = v.ask(f); errors.Is(askErr, connect.ErrNoCluster) {
					askErr = nil
				}
			}
			return cmp.Or(show(streams.Out, v), askErr)
		},
	}
	cmd.Flags().BoolVar(&clientOnly, "client", false, "do not ask the cluster")
	cmd.Flags().StringVarP(&format, "output", "o", "", "json or yaml")
	return cmd
}

func (v *versions) ask(f cmdutil.Factory) error {
	apis, err := f.ToDiscoveryClient()
	if err != nil {
		return err
	}
	server, err := apis.ServerVersion()
	if err == nil {
		v.Kubernetes = server.GitVersion
	}
	return err
}

func printVersions(out io.Writer, v versions) error {
	fmt.Fprintf(out, "Client:      %s\n", v.Client)
	if v.Kubernetes != "" {
		fmt.Fprintf(out, "Kubernetes:  %s\n", v.Kubernetes)
	}
	return nil
}
