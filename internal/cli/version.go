package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/yaml"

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
			v := versions{Client: version.String()}
			var askErr error
			if !clientOnly {
				// This program's version is printed whatever the cluster says, and needs none.
				if askErr = v.ask(f); errors.Is(askErr, connect.ErrNoCluster) {
					askErr = nil
				}
			}
			text, err := v.format(format)
			if err != nil {
				return err
			}
			fmt.Fprint(streams.Out, string(text))
			return askErr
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

func (v *versions) format(name string) ([]byte, error) {
	switch name {
	case "json":
		text, err := json.MarshalIndent(v, "", "  ")
		return append(text, '\n'), err
	case "yaml":
		return yaml.Marshal(v)
	case "":
		text := fmt.Appendf(nil, "Client:      %s\n", v.Client)
		if v.Kubernetes != "" {
			text = fmt.Appendf(text, "Kubernetes:  %s\n", v.Kubernetes)
		}
		return text, nil
	}
	return nil, fmt.Errorf("-o must be json or yaml, not %q", name)
}
