package embedded

import (
	"context"
	"errors"
	"fmt"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
	"github.com/slipway-project/slipway/internal/feature/auth/login"
)

const (
	oauthMetadataFile = "config/oauth-metadata.json"
	tokenWebhookFile  = "config/token-webhook.kubeconfig"
	admissionFile     = "config/admission.yaml"
)

// consoleURL is where users log in, or empty without the platform.
func (c *cluster) consoleURL() string {
	if c.Bare {
		return ""
	}
	return "https://" + c.ports.published(consolePort)
}

// loginArgs have kube-apiserver send users to the platform, ask it about their tokens, and keep them off the host.
func (c *cluster) loginArgs() []string {
	if c.Bare {
		return nil
	}
	return []string{
		"--oauth-metadata-file=" + c.path(oauthMetadataFile),
		"--authentication-token-webhook-config-file=" + c.path(tokenWebhookFile),
		"--authentication-token-webhook-version=v1",
		// kube-apiserver remembers a good token for 10 s in any case.
		"--authentication-token-webhook-cache-ttl=0s",
		"--admission-control-config-file=" + c.path(admissionFile),
	}
}

func (c *cluster) writeLoginConfig() error {
	if c.Bare {
		return nil
	}
	webhook := clientcmdapi.NewConfig()
	setContext(webhook, "platform", &clientcmdapi.Cluster{
		Server: "https://" + c.ports.local(platformPort) + login.ReviewPath, CertificateAuthority: c.caOf(platformID),
	}, &clientcmdapi.AuthInfo{})
	return errors.Join(
		writeKubeconfig(c.Dir.Path(tokenWebhookFile), webhook),
		c.Dir.WriteJSON(oauthMetadataFile, login.MetadataFor(c.consoleURL())),
		c.render("admission.yaml", admissionFile, nil),
	)
}

// makeFirstAccount gives a new cluster a user. Its password goes to the terminal and nowhere else.
func (c *cluster) makeFirstAccount(ctx context.Context) error {
	if c.Bare {
		return nil
	}
	password, err := htpasswd.Store{Kube: c.admin}.Init(ctx)
	if err != nil {
		return fmt.Errorf("making the first account: %w", err)
	}
	if password != "" {
		c.observer.Say(fmt.Sprintf("\nLog in as %s with the password %s. It is not shown again;\n`slipway user passwd %[1]s` sets another.", htpasswd.FirstUser, password))
	}
	return nil
}
