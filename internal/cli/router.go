package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/feature/routes/router"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func newRouter() *cobra.Command {
	opts := router.Options{Namespace: install.Namespace}
	cmd := &cobra.Command{
		Use:    "router",
		Short:  "Run the router",
		Long:   "Carry requests to the pods behind routes. `slipway up` and `slipway install` start this for you.",
		Args:   cobra.NoArgs,
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer klog.Flush()
			return router.Run(cmd.Context(), opts)
		},
	}

	flags := cmd.Flags()
	flags.StringVar(&opts.Kubeconfig, "kubeconfig", "", "the router's credentials (default: the pod's service account)")
	flags.StringVar(&opts.CertDir, "cert-dir", "", "the folder that holds tls.crt and tls.key, for routes that bring no certificate")
	flags.StringVar(&opts.Listen, "listen", ":8080", "the address for HTTP")
	flags.StringVar(&opts.ListenTLS, "listen-tls", ":8443", "the address for HTTPS")
	flags.StringVar(&opts.PublishedTLSPort, "published-tls-port", "", "the port at which users reach HTTPS, if it is not 443")
	flags.IntVar(&opts.Mark, "mark", 0, "the firewall mark of packets to pods")
	flags.StringVar(&opts.LookupSocket, "lookup-socket", "", "the socket at which the cluster's DNS asks about hosts")
	_ = cmd.MarkFlagRequired("cert-dir")
	return cmd
}
