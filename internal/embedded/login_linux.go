package embedded

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
		Server: c.ports.localURL(platformPort) + login.ReviewPath, CertificateAuthority: c.caOf(platformID),
	}, &clientcmdapi.AuthInfo{})
	return errors.Join(
		writeKubeconfig(c.Dir.Path(tokenWebhookFile), webhook),
		c.Dir.WriteJSON(oauthMetadataFile, login.MetadataFor(c.consoleURL())),
		c.render("admission.yaml", admissionFile, nil),
	)
}

// makeFirstAccounts gives a cluster a developer and an administrator, once. Only their hashed passwords are kept.
func (c *cluster) makeFirstAccounts(ctx context.Context) ([]Account, error) {
	if c.Bare {
		return nil, nil
	}

	store := htpasswd.Store{Kube: c.admin}
	developer, err := store.Init(ctx)
	if err != nil {
		return nil, fmt.Errorf("making the first account: %w", err)
	}
	admin, err := store.InitAdmin(ctx)
	if err != nil {
		return nil, fmt.Errorf("making the first administrator: %w", err)
	}

	accounts := []Account{{Name: htpasswd.FirstUser, Password: developer}, {Name: htpasswd.FirstAdmin, Password: admin, Admin: true}}
	return slices.DeleteFunc(accounts, func(a Account) bool { return a.Password == "" }), nil
}
