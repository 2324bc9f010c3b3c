package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/feature/projects/namespaces"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/serveconfig"
)

func newServe() *cobra.Command {
	var opts platform.Options
	var configFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the platform against a Kubernetes cluster",
		Long:  "Run the platform's APIs and controllers. `slipway up` and `slipway install` start this for you.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer klog.Flush()
			if err := readServeConfig(configFile, &opts.Config); err != nil {
				return err
			}
			if !cmd.Flags().Changed("listen") && opts.Config.Address != "" {
				opts.Listen = opts.Config.Address
			}
			outside := opts.Kubeconfig != "" || opts.SetupKubeconfig != "" || opts.ExternalName != "" || os.Getenv("KUBERNETES_SERVICE_HOST") == ""
			if outside && (opts.Kubeconfig == "" || opts.ExternalName == "" || opts.CertDir == "") {
				return errors.New("outside a pod, serve needs --kubeconfig, --external-name and --cert-dir; `slipway up` and `slipway install` start it for you")
			}
			return platform.Run(cmd.Context(), opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&configFile, "config", "", "a GenericOperatorConfig file of operator.openshift.io/v1")
	flags.StringVar(&opts.Kubeconfig, "kubeconfig", "", "the platform's own credentials (default: the pod's service account)")
	flags.StringVar(&opts.SetupKubeconfig, "setup-kubeconfig", "", "an administrator's credentials, with which to apply the platform's manifests")
	flags.StringVar(&opts.CertDir, "cert-dir", "", "the folder that holds tls.crt, tls.key and ca.crt (default: the pods make and renew their own)")
	flags.StringVar(&opts.Listen, "listen", ":9443", "the address to serve on")
	flags.StringVar(&opts.ExternalName, "external-name", "", "outside a pod, the host at which kube-apiserver reaches this process")
	flags.StringVar(&opts.StateDir, "state-dir", "", "a folder for data on disk")
	flags.StringVar(&opts.AppsDomain, "apps-domain", "apps.localhost", "the domain of generated route hosts")
	flags.StringVar(&opts.UIDRange, "uid-range", namespaces.DefaultUIDs, "the pool of the projects' UIDs, as FIRST-LAST/BLOCK")
	flags.StringVar(&opts.IP, "ip", "", "outside a pod, the address at which pods reach this process")
	flags.StringToStringVar(&opts.Ports, "port", nil, "a listener's address, as NAME=HOST:PORT")
	flags.StringToStringVar(&opts.Published, "published", nil, "the address at which users reach a listener, as NAME=HOST:PORT")
	flags.StringVar(&opts.OpenShiftVersion, "openshift-version", "", "the version to report as OpenShift's (default: Slipway's own)")
	flags.BoolVar(&opts.Embedded, "embedded", false, "the cluster is the embedded one")
	// These are between `slipway up` and its child.
	for _, name := range []string{"setup-kubeconfig", "ip", "port", "published", "embedded"} {
		_ = flags.MarkHidden(name)
	}

	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return cmd
}

func readServeConfig(path string, config *serveconfig.Config) error {
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if *config, err = serveconfig.Parse(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
