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
	flags.StringVar(&opts.Listen, "listen", ":8443", "the address to serve on")
	flags.StringVar(&opts.ExternalName, "external-name", "", "outside a pod, the host at which kube-apiserver reaches this process")
	flags.StringVar(&opts.StateDir, "state-dir", "", "a folder for data on disk")
	_ = flags.MarkHidden("setup-kubeconfig")

	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return cmd
}
