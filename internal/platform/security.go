package platform

import (
	"context"

	securityv1 "github.com/openshift/api/security/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/feature/security"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// securityPart comes after projectsPart, whose namespaces it works with.
func securityPart() Part {
	return Part{
		Name:      "security",
		Groups:    []*apiserver.Group{security.Group},
		Manifests: security.Manifests,
		Serve:     serveSecurity,
	}
}

func serveSecurity(_ context.Context, env *Env) error {
	constraints := &security.Constraints{
		Client: env.Client, Cache: env.Cache, Policy: env.namespaces.Policy, Namespace: env.namespaces.Constrained,
		PlatformUsers: []string{install.User, serviceaccount.MakeUsername(install.Namespace, install.Name)},
		ClusterLevel:  func(context.Context) (psa.Level, error) { return psa.LevelBaseline, nil },
	}
	if env.InPod {
		constraints.ClusterLevel = (&security.LevelProbe{Client: env.Client}).Level
	}

	env.namespaceNeeds.PodSecurity, env.namespaceNeeds.PodSecurityKind = constraints.Levels, &securityv1.SecurityContextConstraints{}
	env.Handle(security.WebhookPath, &admission.Webhook{Handler: constraints})
	return constraints.Install(env.API)
}
