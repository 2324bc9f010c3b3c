// Package observers holds the pure functions from config.openshift.io objects to fragments of observedConfig.
package observers

import (
	"cmp"
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
)

// The observers of each operator that has any.
var (
	KubeAPIServer = []operators.Observer{
		images,
		operators.Observing(kinds.APIServer, "servingInfo", servingInfo),
		operators.Observing(kinds.APIServer, "corsAllowedOrigins", corsOrigins),
		operators.Observing(kinds.APIServer, "auditConfig", audit),
	}
	OpenShiftAPIServer = []operators.Observer{
		images,
		operators.Observing(kinds.Ingress, "routingConfig", routing),
		operators.Observing(kinds.Project, "projectConfig", project),
	}

	images = operators.Observing(kinds.Image, "imagePolicyConfig", imagePolicy)
)

type imagePolicyConfig struct {
	AllowedRegistriesForImport []configv1.RegistryLocation `json:"allowedRegistriesForImport,omitempty"`
	InternalRegistryHostname   string                      `json:"internalRegistryHostname,omitempty"`
	ExternalRegistryHostnames  []string                    `json:"externalRegistryHostnames,omitempty"`
}

func imagePolicy(image *configv1.Image) (imagePolicyConfig, error) {
	return imagePolicyConfig{
		AllowedRegistriesForImport: image.Spec.AllowedRegistriesForImport,
		InternalRegistryHostname:   image.Status.InternalRegistryHostname,
		ExternalRegistryHostnames:  slices.Concat(image.Spec.ExternalRegistryHostnames, image.Status.ExternalRegistryHostnames),
	}, nil
}

func servingInfo(server *configv1.APIServer) (apiserverconfig.ServingInfo, error) {
	var chosen configv1.TLSSecurityProfile
	if server.Spec.TLSSecurityProfile != nil {
		chosen = *server.Spec.TLSSecurityProfile
	}
	profile := configv1.TLSProfiles[cmp.Or(chosen.Type, configv1.TLSProfileIntermediateType)]
	if chosen.Type == configv1.TLSProfileCustomType && chosen.Custom != nil {
		profile = &chosen.Custom.TLSProfileSpec
	}
	if profile == nil {
		return apiserverconfig.ServingInfo{}, fmt.Errorf("the TLS profile %q has no settings", chosen.Type)
	}
	serving, _ := apiserverconfig.Serving(profile) // Its author was told of the unknown ciphers.
	return serving, nil
}

func corsOrigins(server *configv1.APIServer) ([]string, error) {
	return server.Spec.AdditionalCORSAllowedOrigins, nil
}

func audit(server *configv1.APIServer) (apiserverconfig.Audit, error) {
	config := apiserverconfig.Audit{Profile: server.Spec.Audit.Profile}
	for _, rule := range server.Spec.Audit.CustomRules {
		config.CustomRules = append(config.CustomRules, apiserverconfig.AuditRule(rule))
	}
	return config, nil
}

type routingConfig struct {
	Subdomain string `json:"subdomain"`
}

func routing(ingress *configv1.Ingress) (routingConfig, error) {
	return routingConfig{Subdomain: cmp.Or(ingress.Spec.AppsDomain, ingress.Spec.Domain)}, nil
}

type projectConfig struct {
	ProjectRequestTemplate string `json:"projectRequestTemplate"`
}

func project(project *configv1.Project) (config projectConfig, _ error) {
	if name := project.Spec.ProjectRequestTemplate.Name; name != "" {
		config.ProjectRequestTemplate = kinds.ConfigNamespace + "/" + name
	}
	return config, nil
}
