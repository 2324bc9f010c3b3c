package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/connect"
	brokerconfig "github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func newInstall(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	request := install.Request{Say: func(step string) { fmt.Fprintln(streams.Out, step) }}
	var valuesFile string
	var dryRun bool
	printing := genericclioptions.NewPrintFlags("")
	cmd := &cobra.Command{
		Use:   "install --image REF",
		Short: "Install or upgrade the platform on an existing Kubernetes cluster",
		Long: "Check the cluster, install or upgrade the platform on it, and wait until it is healthy.\n" +
			"Without -f, the values of the last installation are used again.",
		Example: `  slipway install --image registry.example.com/slipway:1 -f values.yaml

  # Print the objects, without contacting the cluster
  slipway install --image registry.example.com/slipway:1 --dry-run -o yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if request.Image == "" {
				return errors.New("--image is required; `make image` builds one")
			}
			if request.Values, err = readValues(valuesFile, streams.In); err != nil {
				return err
			}
			request.Contents = platform.Contents(platform.Parts())
			if dryRun {
				return printPlan(request, printing, streams.Out)
			}
			if *printing.OutputFormat != "" {
				return errors.New("-o needs --dry-run")
			}
			cluster, err := clusterToManage(f, streams.Out)
			if err != nil {
				return err
			}
			if err := cluster.Install(cmd.Context(), request); err != nil {
				return err
			}
			request.Say("Slipway is installed. Start with `slipway new-project NAME`.")
			return nil
		},
	}
	cmd.Flags().StringVar(&request.Image, "image", "", "the platform's image, of the same version as this command")
	cmd.Flags().StringVarP(&valuesFile, "values", "f", "", "a YAML file of values, or - for standard input")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the objects, and do not contact the cluster")
	cmd.Flags().DurationVar(&request.Timeout, "timeout", 10*time.Minute, "how long to wait for the platform to be healthy")
	printing.AddFlags(cmd)
	return cmd
}

func readValues(path string, stdin io.Reader) (values *install.Values, err error) {
	var text []byte
	switch path {
	case "":
		return values, nil
	case "-":
		text, err = io.ReadAll(stdin)
	default:
		text, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	parsed, err := install.ParseValues(text)
	if err == nil {
		err = checkBroker(parsed.Broker)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &parsed, nil
}

// checkBroker reads the settings as the broker will, which could only complain after the installation.
func checkBroker(settings map[string]any) error {
	text, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	parsed, err := brokerconfig.Parse(string(text))
	if err != nil {
		return fmt.Errorf("broker: %w", err)
	}
	if len(parsed.Warnings) > 0 {
		return fmt.Errorf("broker: %s", strings.Join(parsed.Warnings, "; "))
	}
	return nil
}

func printPlan(request install.Request, printing *genericclioptions.PrintFlags, out io.Writer) error {
	if request.Values == nil {
		request.Values = &install.Values{}
	}
	plan, err := install.Plan(request.Contents, request.Image, *request.Values)
	if err != nil {
		return err
	}
	var objects []runtime.Object
	for _, obj := range plan {
		objects = append(objects, obj)
	}
	return connect.PrintList(printing, out, objects...)
}

func newUninstall(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var purge bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the platform from a cluster, keeping users' data and workloads",
		Example: `  slipway uninstall

  # Also delete every deployment config with its pods, and every route, template and image
  slipway uninstall --purge`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := clusterToManage(f, streams.Out)
			if err != nil {
				return err
			}
			if err := cluster.Uninstall(cmd.Context(), purge, func(step string) { fmt.Fprintln(streams.Out, step) }); err != nil {
				return err
			}
			if purge {
				fmt.Fprintln(streams.Out, "Slipway and its data are gone. Projects remain, as namespaces.")
			} else {
				fmt.Fprintln(streams.Out, "Slipway is uninstalled. Apps keep running, and `slipway install` brings everything back.")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete all objects of Slipway's APIs, the pods of deployment configs, and the registry's images")
	return cmd
}

func clusterToManage(f cmdutil.Factory, out io.Writer) (*install.Cluster, error) {
	config, err := f.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(out, "Cluster:", config.Host)
	return install.Connect(config, install.Installer)
}
