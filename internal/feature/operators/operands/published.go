package operands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/projecttemplate"
)

// filledDomain remembers the domain that the operator filled in, so that it follows the platform's until someone chooses another.
const filledDomain = "slipway.internal/filled-domain"

// Ingress reports on the router, and publishes the apps domain.
func Ingress(domain string, healthy Check) operators.Operand {
	m := &monitor{check: healthy}
	return func(ctx context.Context, pass *operators.Pass) operators.Health {
		return degrade(m.health(ctx, pass), "PublishFailed", publishDomain(ctx, pass, domain))
	}
}

func publishDomain(ctx context.Context, pass *operators.Pass, domain string) error {
	obj, err := pass.Client.Ensure(ctx, kinds.Ingress)
	if err != nil {
		return err
	}
	type domains struct {
		Domain     string `json:"domain,omitempty"`
		AppsDomain string `json:"appsDomain,omitempty"`
	}
	_, err = operators.Edit(ctx, pass.Client, obj, "spec", func(spec *domains) {
		if spec.Domain == "" || spec.Domain == obj.GetAnnotations()[filledDomain] {
			spec.Domain = domain
			obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{filledDomain: domain}))
		}
		pass.Status.Domain = cmp.Or(spec.AppsDomain, spec.Domain)
	})
	return err
}

// Registry describes the built-in registry, and the node that pulls images.
type Registry struct {
	Internal string
	External []string
	// BuiltIn are all the names by which pods know it.
	BuiltIn []string
	Healthy Check
	// NodeDir is the folder that the embedded node shares with the platform. It is empty on other clusters.
	NodeDir string
}

// Operand publishes the registry's names, and passes registrySources on to the node. Each replica turns its own registry off.
func (r Registry) Operand() operators.Operand {
	m := &monitor{check: r.Healthy}
	return func(ctx context.Context, pass *operators.Pass) operators.Health {
		pass.Status.Removed = RegistryRemoved(pass.Spec, pass.Status)
		var health operators.Health
		if pass.Status.Removed {
			health = m.removed(pass, stateRemoved)
		} else {
			health = m.health(ctx, pass)
		}
		obj, err := pass.Client.Ensure(ctx, kinds.Image)
		if err != nil {
			return degrade(health, "PublishFailed", err)
		}
		spec, err := operators.Section[configv1.ImageSpec](obj, "spec")
		if err == nil && r.NodeDir != "" {
			lists := spec.RegistrySources
			err = registrysources.Sources{
				Allowed: lists.AllowedRegistries, Blocked: lists.BlockedRegistries, Insecure: lists.InsecureRegistries, BuiltIn: r.BuiltIn,
			}.Save(filepath.Join(r.NodeDir, registrysources.File))
		}
		health = degrade(health, "RegistrySourcesFailed", err)
		_, err = operators.Edit(ctx, pass.Client, obj, "status", func(status *configv1.ImageStatus) {
			*status = configv1.ImageStatus{ImageStreamImportMode: cmp.Or(spec.ImageStreamImportMode, configv1.ImportModeLegacy)}
			if !pass.Status.Removed {
				status.InternalRegistryHostname, status.ExternalRegistryHostnames = r.Internal, r.External
			}
		})
		return degrade(health, "PublishFailed", err)
	}
}

// RegistryRemoved reports whether the registry is to be off.
func RegistryRemoved(spec operators.Spec, status *operators.Status) bool {
	return spec.ManagementState == operatorv1.Removed || spec.ManagementState == operatorv1.Unmanaged && status.Removed
}

// OpenShiftAPIServer reports on the application APIs, and publishes the cluster's address ranges.
func OpenShiftAPIServer(cluster client.Client, nodeDir string, healthy Check) operators.Operand {
	m := &monitor{check: healthy}
	return func(ctx context.Context, pass *operators.Pass) operators.Health {
		health := degrade(m.health(ctx, pass), "ProjectTemplateUnusable", projecttemplate.Check(ctx, cluster))
		return degrade(health, "PublishFailed", publishRanges(ctx, pass, cluster, nodeDir))
	}
}

func publishRanges(ctx context.Context, pass *operators.Pass, cluster client.Reader, nodeDir string) error {
	var services networkingv1.ServiceCIDRList
	if err := cluster.List(ctx, &services); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("reading the range of Services: %w", err)
	}
	pods, err := podRanges(ctx, cluster, nodeDir)
	if err != nil {
		return fmt.Errorf("reading the range of pods: %w", err)
	}
	return publish(ctx, pass.Client, kinds.Network, "status", func(status *configv1.NetworkStatus) {
		*status = configv1.NetworkStatus{}
		for _, ranges := range services.Items {
			status.ServiceNetwork = append(status.ServiceNetwork, ranges.Spec.CIDRs...)
		}
		for _, cidr := range pods {
			status.ClusterNetwork = append(status.ClusterNetwork, configv1.ClusterNetworkEntry{CIDR: cidr})
		}
	})
}

// podRanges are those of the nodes: Kubernetes does not publish the range that it cuts them from.
func podRanges(ctx context.Context, cluster client.Reader, nodeDir string) (ranges []string, err error) {
	if nodeDir != "" {
		content, err := os.ReadFile(filepath.Join(nodeDir, "pod-range"))
		if errors.Is(err, os.ErrNotExist) {
			return nil, nil
		}
		return strings.Fields(string(content)), err
	}
	var nodes corev1.NodeList
	err = cluster.List(ctx, &nodes)
	for _, node := range nodes.Items {
		ranges = append(ranges, node.Spec.PodCIDRs...)
	}
	slices.Sort(ranges)
	return slices.Compact(ranges), err
}
