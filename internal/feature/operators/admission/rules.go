package admission

import (
	"regexp"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/render"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
)

const (
	hostPort    = `([a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?`
	notEmbedded = "has no effect here: only on the embedded cluster does Slipway run kube-apiserver"
)

var (
	validHost     = regexp.MustCompile(`^` + hostPort + `$`)
	validSource   = regexp.MustCompile(`^(\*\.)?` + hostPort + `(/[a-z0-9][a-z0-9._-]*)*$`)
	validLocation = regexp.MustCompile(`^[a-zA-Z0-9*?.:\[\]-]+$`)
)

func (r *review) image(spec *configv1.ImageSpec) {
	for i, location := range spec.AllowedRegistriesForImport {
		if !validLocation.MatchString(location.DomainName) {
			r.refuse(field.Invalid(specPath.Child("allowedRegistriesForImport").Index(i).Child("domainName"), location.DomainName,
				"must be a host, such as quay.io, *.example.com or registry.example.com:5000"))
		}
	}
	for i, name := range spec.ExternalRegistryHostnames {
		if !validHost.MatchString(name) {
			r.refuse(field.Invalid(specPath.Child("externalRegistryHostnames").Index(i), name, "must be a host, or host:port"))
		}
	}
	sources, path := spec.RegistrySources, specPath.Child("registrySources")
	if len(sources.AllowedRegistries) > 0 && len(sources.BlockedRegistries) > 0 {
		r.refuse(field.Forbidden(path.Child("blockedRegistries"), "may not be set together with allowedRegistries"))
	}
	r.sources(path.Child("allowedRegistries"), sources.AllowedRegistries)
	r.sources(path.Child("blockedRegistries"), sources.BlockedRegistries)
	r.sources(path.Child("insecureRegistries"), sources.InsecureRegistries)
}

func (r *review) sources(path *field.Path, entries []string) {
	if len(entries) > 0 && !r.embedded {
		r.warn("%s governs imports only: the pulls of this cluster's nodes are configured on the nodes", path)
	}
	for i, entry := range entries {
		if !validSource.MatchString(entry) {
			r.refuse(field.Invalid(path.Index(i), entry, "must be like quay.io, *.example.com or registry.example.com:5000/team, with no scheme or tag"))
		}
	}
}

func (r *review) apiserver(spec *configv1.APIServerSpec) {
	audited := spec.Audit.Profile != "" && spec.Audit.Profile != configv1.NoneAuditProfileType || len(spec.Audit.CustomRules) > 0
	if !r.embedded && (audited || spec.TLSSecurityProfile != nil || len(spec.AdditionalCORSAllowedOrigins) > 0) {
		r.warn("%s %s", r.kind, notEmbedded)
	}
	for i, origin := range spec.AdditionalCORSAllowedOrigins {
		path := specPath.Child("additionalCORSAllowedOrigins").Index(i)
		if _, err := regexp.Compile(origin); err != nil {
			r.refuse(field.Invalid(path, origin, err.Error()))
		} else if !strings.Contains(origin, "//") && !strings.Contains(origin, "^") || !strings.ContainsAny(origin, ":$") {
			r.refuse(field.Invalid(path, origin, `must mark where the host starts and ends, as in //app\.example\.com(:|$)`))
		}
	}
	for i, rule := range spec.Audit.CustomRules {
		if rule.Group == "" {
			r.refuse(field.Required(specPath.Child("audit", "customRules").Index(i).Child("group"), ""))
		}
	}
	if profile := spec.TLSSecurityProfile; profile != nil {
		r.customTLS(profile)
	}
}

func (r *review) customTLS(profile *configv1.TLSSecurityProfile) {
	path := specPath.Child("tlsSecurityProfile", "custom")
	switch custom := profile.Custom; {
	case profile.Type != configv1.TLSProfileCustomType:
		if custom != nil {
			r.warn("%s has no effect unless the type is Custom", path)
		}
	case custom == nil || custom.MinTLSVersion == "":
		r.refuse(field.Required(path.Child("minTLSVersion"), "the type Custom needs it"))
	case custom.MinTLSVersion == configv1.VersionTLS13:
		if len(custom.Ciphers) > 0 {
			r.warn("%s has no effect: the ciphers of TLS 1.3 cannot be chosen", path.Child("ciphers"))
		}
	default:
		serving, unknown := apiserverconfig.Serving(&custom.TLSProfileSpec)
		if len(serving.CipherSuites) == 0 {
			r.refuse(field.Required(path.Child("ciphers"), "name at least one that kube-apiserver has, such as ECDHE-ECDSA-AES128-GCM-SHA256"))
		} else if len(unknown) > 0 {
			r.warn("%s: kube-apiserver does not have %s", path.Child("ciphers"), strings.Join(unknown, ", "))
		}
	}
}

func (r *review) ingress(spec *configv1.IngressSpec) {
	r.dnsName(specPath.Child("domain"), spec.Domain)
	r.dnsName(specPath.Child("appsDomain"), spec.AppsDomain)
}

func (r *review) project(spec *configv1.ProjectSpec) {
	r.dnsName(specPath.Child("projectRequestTemplate", "name"), spec.ProjectRequestTemplate.Name)
}

func (r *review) proxy(spec *configv1.ProxySpec) {
	r.dnsName(specPath.Child("trustedCA", "name"), spec.TrustedCA.Name)
}

func (r *review) dnsName(path *field.Path, name string) {
	if problems := validation.IsDNS1123Subdomain(name); name != "" && len(problems) > 0 {
		r.refuse(field.Invalid(path, name, problems[0]))
	}
}

func (r *review) operator(spec *operators.Spec) {
	if state := spec.ManagementState; !r.kind.Honours(state) {
		r.warn("spec.managementState: %s cannot be %s, and stays Managed", r.kind, state)
	}
	if r.kind != kinds.KubeAPIServer {
		return
	}
	if !r.embedded && (spec.ForceRedeploymentReason != "" || len(spec.UnsupportedConfigOverrides) > 0 || render.Verbosity(spec.LogLevel) > 0) {
		r.warn("%s %s", r.kind, notEmbedded)
	}
	path := specPath.Child("unsupportedConfigOverrides")
	if _, err := render.KubeAPIServer(nil, spec.UnsupportedConfigOverrides, ""); err != nil {
		r.refuse(field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
	for _, unknown := range render.Unknown(spec.UnsupportedConfigOverrides) {
		r.warn("%s.%s is stored, but Slipway does not act on it", path, unknown)
	}
}
