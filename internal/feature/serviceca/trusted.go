package serviceca

import (
	"bytes"
	"context"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/pki"
)

const (
	trustedLabel    = "config.openshift.io/inject-trusted-cabundle"
	trustedKey      = "ca-bundle.crt"
	configNamespace = "openshift-config"
)

// trustedInjector gives ConfigMaps the authorities that the cluster trusts: the system's, and those of proxies/cluster.
func trustedInjector(live client.Client) *injector {
	inConfig := func(obj client.Object) bool { return obj.GetNamespace() == configNamespace }
	return &injector{
		client: live, name: "trusted-ca", kind: configMapKind, fill: setKey(trustedKey),
		// One there could be its own source, and would grow at every pass.
		asks:   func(obj client.Object) bool { return obj.GetLabels()[trustedLabel] == "true" && !inConfig(obj) },
		bundle: func(ctx context.Context) ([]byte, error) { return trustedBundle(ctx, live) },
		sources: []source{
			{configv1.GroupVersion.WithKind("Proxy"), func(client.Object) bool { return true }},
			{configMapKind, inConfig},
		},
	}
}

func trustedBundle(ctx context.Context, live client.Reader) ([]byte, error) {
	system, err := pki.SystemAuthorities()
	if err != nil {
		return nil, err
	}

	var proxy configv1.Proxy
	if err := live.Get(ctx, client.ObjectKey{Name: "cluster"}, &proxy); err != nil || proxy.Spec.TrustedCA.Name == "" {
		return system, client.IgnoreNotFound(err)
	}
	var added corev1.ConfigMap
	if err := live.Get(ctx, client.ObjectKey{Namespace: configNamespace, Name: proxy.Spec.TrustedCA.Name}, &added); err != nil {
		return nil, fmt.Errorf("reading the trustedCA of proxies/cluster: %w", err)
	}
	return bytes.Join([][]byte{[]byte(added.Data[trustedKey]), system}, []byte("\n")), nil
}
