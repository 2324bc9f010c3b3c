package kinds

import (
	"maps"

	operatorv1 "github.com/openshift/api/operator/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The kinds through which operators are told what to do.
var (
	KubeAPIServer = operator(operatorv1.GroupName, "KubeAPIServer", "kubeapiservers", cluster, "Kubernetes' API server", fields{
		"unsupportedConfigOverrides": opaque("Is merged over the observed configuration."),
		"forceRedeploymentReason":    text("A change makes a new revision, and restarts kube-apiserver."),
	})
	OpenShiftAPIServer = operator(operatorv1.GroupName, "OpenShiftAPIServer", "openshiftapiservers", cluster, "the application APIs", nil)
	IngressController  = operator(operatorv1.GroupName, "IngressController", "ingresscontrollers",
		client.ObjectKey{Namespace: "openshift-ingress-operator", Name: "default"}, "the router", fields{
			"routeAdmission": object("Which routes are served.", fields{
				"wildcardPolicy": choice("Whether a route may take a whole subdomain. The default is WildcardsDisallowed.", "", "WildcardsDisallowed", "WildcardsAllowed"),
			}),
		})

	CatalogAPIServer = operator(operatorv1.GroupName, "ServiceCatalogAPIServer", "servicecatalogapiservers", cluster,
		"the service catalog's API", nil)
	CatalogControllers = operator(operatorv1.GroupName, "ServiceCatalogControllerManager", "servicecatalogcontrollermanagers", cluster,
		"the service catalog's controllers", nil)
	BundleBroker   = operator("osb.openshift.io", "AutomationBroker", "automationbrokers", cluster, "the bundle broker", nil)
	TemplateBroker = operator("osb.openshift.io", "TemplateServiceBroker", "templateservicebrokers", cluster, "the template broker", nil)
	ImageRegistry  = operator("imageregistry.operator.openshift.io", "Config", "configs", cluster, "the built-in registry", nil)
)

// Operators returns the operators' kinds.
func Operators() []*Kind {
	return []*Kind{KubeAPIServer, OpenShiftAPIServer, IngressController, CatalogAPIServer, CatalogControllers, BundleBroker, TemplateBroker, ImageRegistry}
}

// optional reports whether the cluster can do without the operand.
func (k *Kind) optional() bool {
	return k == CatalogAPIServer || k == CatalogControllers || k == BundleBroker || k == TemplateBroker || k == ImageRegistry
}

func operator(group, name, plural string, key client.ObjectKey, operand string, more fields) *Kind {
	levels := []string{"", "Normal", "Debug", "Trace", "TraceAll"}
	spec := fields{
		"managementState":  choice("Whether an optional part runs. The default is Managed.", "", "Managed", "Unmanaged", "Removed", "Force"),
		"logLevel":         choice("How much is logged by "+operand+".", levels...),
		"operatorLogLevel": choice("How much is logged by the operator.", levels...),
		"observedConfig":   opaque("What the operator has read from config.openshift.io. It undoes edits."),
	}
	maps.Copy(spec, more)
	return &Kind{
		Group: group, Name: name, Plural: plural, Key: key, about: "Operates " + operand + ".", spec: spec,
		initial: map[string]any{"managementState": "Managed", "logLevel": "Normal", "operatorLogLevel": "Normal"},
		columns: healthColumns(column{Name: "State", Type: "string", JSONPath: ".spec.managementState"}),
	}
}

// Honours reports whether the operator can be put into a state.
func (k *Kind) Honours(state operatorv1.ManagementState) bool {
	return state == "" || state == operatorv1.Managed || k.optional() && (state == operatorv1.Unmanaged || state == operatorv1.Removed)
}
