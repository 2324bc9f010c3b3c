package cli

import (
	"errors"
	"flag"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/platform"
)

func newServe() *cobra.Command {
	var opts platform.Options
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the platform against a Kubernetes cluster",
		Long:  "Run the platform's APIs and controllers. `slipway up` and `slipway install` start this for you.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.SetupKubeconfig != "" && (opts.ExternalName == "" || opts.CertDir == "") {
				return errors.New("--setup-kubeconfig needs --external-name and --cert-dir")
			}
			defer klog.Flush()
			return platform.Run(cmd.Context(), opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Kubeconfig, "kubeconfig", "", "the platform's own credentials (default: the pod's service account)")
	flags.StringVar(&opts.SetupKubeconfig, "setup-kubeconfig", "", "an administrator's credentials, with which to apply the platform's manifests")
	flags.StringVar(&opts.CertDir, "cert-dir", "", "the folder that holds tls.crt, tls.key and ca.crt")
	flags.StringVar(&opts.Listen, "listen", ":9443", "the address to serve on")
	flags.StringVar(&opts.ExternalName, "external-name", "", "outside a pod, the host at which kube-apiserver reaches this process")
	flags.StringVar(&opts.StateDir, "state-dir", "", "a folder for data on disk")
	flags.StringVar(&opts.AppsDomain, "apps-domain", "apps.localhost", "the domain of generated route hosts")
	flags.StringVar(&opts.IP, "ip", "", "outside a pod, the address at which pods reach this process")
	flags.StringToStringVar(&opts.Ports, "port", nil, "a listener's address, as NAME=HOST:PORT")
	flags.StringToStringVar(&opts.Published, "published", nil, "the address at which users reach a listener, as NAME=HOST:PORT")
	flags.BoolVar(&opts.Embedded, "embedded", false, "the cluster is the embedded one")
	// These are between `slipway up` and its child.
	for _, name := range []string{"setup-kubeconfig", "external-name", "ip", "port", "published", "embedded"} {
		_ = flags.MarkHidden(name)
	}

	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return cmd
}
