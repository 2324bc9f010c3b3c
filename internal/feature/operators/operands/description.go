package operands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	routev1 "github.com/openshift/api/route/v1"
	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/domain/hostproxy"
	"github.com/slipway-project/slipway/internal/domain/route"
	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

// Description is what software may read about the cluster.
type Description struct {
	Client client.Client
	// Namespace is the platform's.
	Namespace string
	Embedded  bool
	Version   string

	AppsDomain string
	APIServer  string
	// Console is empty where only an administrator's route leads to it.
	Console string
	// RouterPort and RouterTLSPort are where the embedded cluster's router is reached.
	RouterPort, RouterTLSPort string
}

// Publish keeps the objects that describe the cluster.
func (d Description) Publish(ctx context.Context, c *operators.Client) error {
	console, err := d.consoleURL(ctx)
	if err != nil {
		return err
	}

	// The topologies count the machines that must fail before the API or the router does.
	controlPlane, infrastructure, logins := configv1.ExternalTopologyMode, configv1.HighlyAvailableTopologyMode, configv1.AuthenticationTypeNone
	if d.Embedded {
		controlPlane, infrastructure, logins = configv1.SingleReplicaTopologyMode, configv1.SingleReplicaTopologyMode, configv1.AuthenticationTypeIntegratedOAuth
	}

	return errors.Join(
		publish(ctx, c, kinds.Infrastructure, "status", func(s *configv1.InfrastructureStatus) {
			*s = configv1.InfrastructureStatus{
				InfrastructureName: "slipway", APIServerURL: d.APIServer, APIServerInternalURL: "https://kubernetes.default.svc:443",
				Platform:             configv1.NonePlatformType, // Older software reads no other.
				PlatformStatus:       &configv1.PlatformStatus{Type: configv1.NonePlatformType},
				ControlPlaneTopology: controlPlane, InfrastructureTopology: infrastructure,
			}
		}),
		publish(ctx, c, kinds.DNS, "spec", func(s *configv1.DNSSpec) {
			s.BaseDomain = cmp.Or(s.BaseDomain, strings.TrimPrefix(d.AppsDomain, "apps."))
		}),
		publish(ctx, c, kinds.Authentication, "spec", func(s *configv1.AuthenticationSpec) { s.Type = cmp.Or(s.Type, logins) }),
		publish(ctx, c, kinds.OAuth, "spec", d.identityProviders),
		publish(ctx, c, kinds.Console, "status", func(s *configv1.ConsoleStatus) { s.ConsoleURL = console }),
		publish(ctx, c, kinds.FeatureGate, "status", func(s *configv1.FeatureGateStatus) {
			s.FeatureGates = []configv1.FeatureGateDetails{{Version: d.Version}}
		}),
		publish(ctx, c, kinds.Proxy, "status", proxyStatus),
		d.publishConsole(ctx, console),
	)
}

func publish[T any](ctx context.Context, c *operators.Client, kind *kinds.Kind, section string, change func(*T)) error {
	obj, err := c.Ensure(ctx, kind)
	if err == nil {
		_, err = operators.Edit(ctx, c, obj, section, change)
	}
	return err
}

func proxyStatus(status *configv1.ProxyStatus) {
	own := httpproxy.FromEnvironment()
	*status = configv1.ProxyStatus{HTTPProxy: hostproxy.WithoutLogin(own.HTTPProxy), HTTPSProxy: hostproxy.WithoutLogin(own.HTTPSProxy)}
	if status.HTTPProxy != "" || status.HTTPSProxy != "" {
		status.NoProxy = own.NoProxy
	}
}

func (d Description) identityProviders(spec *configv1.OAuthSpec) {
	if d.Embedded && len(spec.IdentityProviders) == 0 {
		spec.IdentityProviders = []configv1.IdentityProvider{{
			Name: "htpasswd", MappingMethod: configv1.MappingMethodClaim,
			IdentityProviderConfig: configv1.IdentityProviderConfig{Type: configv1.IdentityProviderTypeHTPasswd},
		}}
	}
}

func (d Description) consoleURL(ctx context.Context) (string, error) {
	if d.Console != "" {
		return d.Console, nil
	}

	var routes routev1.RouteList
	if err := d.Client.List(ctx, &routes, client.InNamespace(d.Namespace)); err != nil && !meta.IsNoMatchError(err) {
		return "", fmt.Errorf("looking for the console's route: %w", err)
	}
	for _, route := range routes.Items {
		if route.Spec.To.Name == "console" {
			return "https://" + route.Spec.Host, nil
		}
	}
	return "", nil
}

// publishConsole writes what `oc whoami --show-console` reads, and what `slipway deploy` needs in order to print a URL.
func (d Description) publishConsole(ctx context.Context, url string) error {
	public := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: route.PublicNamespace, Name: route.PublicConfigMap}}
	if url == "" {
		return client.IgnoreNotFound(d.Client.Delete(ctx, public))
	}

	_, err := controllerutil.CreateOrUpdate(ctx, d.Client, public, func() error {
		public.Data = map[string]string{"consoleURL": url}
		if d.Embedded {
			public.Data[route.HTTPPortKey], public.Data[route.HTTPSPortKey] = d.RouterPort, d.RouterTLSPort
		}
		return nil
	})
	return err
}
