package apiserver

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
)

// applyAdmission puts our objects under the cluster's own admission: namespace
// lifecycle, policies, webhooks and quota.
func applyAdmission(config *server.RecommendedConfig, kube kubernetes.Interface) error {
	opts := options.NewAdmissionOptions()
	resourcequota.Register(opts.Plugins)
	opts.RecommendedPluginOrder = append(opts.RecommendedPluginOrder, resourcequota.PluginName)

	// A plugin whose API the cluster lacks would wait for its informer for ever, and refuse every write.
	served, err := kube.Discovery().ServerResourcesForGroupVersion("admissionregistration.k8s.io/v1")
	if err != nil {
		return fmt.Errorf("asking which kinds of admission the cluster has: %w", err)
	}
	if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "mutatingadmissionpolicies" }) {
		opts.DisablePlugins = append(opts.DisablePlugins, mutatingpolicy.PluginName)
	}
	client, err := dynamic.NewForConfig(config.ClientConfig)
	if err != nil {
		return err
	}
	return opts.ApplyTo(&config.Config, config.SharedInformerFactory, kube, client, feature.DefaultFeatureGate, config.EffectiveVersion, objectCounts{})
}

// objectCounts configures quota with no evaluators, so that it counts objects and nothing else.
type objectCounts struct{}

func (objectCounts) Initialize(plugin admission.Interface) {
	if wants, ok := plugin.(initializer.WantsQuotaConfiguration); ok {
		wants.SetQuotaConfiguration(generic.NewConfiguration(nil, nil))
	}
}
