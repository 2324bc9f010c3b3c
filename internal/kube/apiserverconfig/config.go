// Package apiserverconfig keeps the numbered configurations of the embedded cluster's kube-apiserver.
// The operator adds them. The supervisor runs them, and records which ones came up.
package apiserverconfig

import (
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/crypto"
	cliflag "k8s.io/component-base/cli/flag"
)

// Config is all that can be configured about kube-apiserver. It is a stored format.
type Config struct {
	ServingInfo        ServingInfo `json:"servingInfo,omitzero"`
	CORSAllowedOrigins []string    `json:"corsAllowedOrigins,omitempty"`
	AuditConfig        Audit       `json:"auditConfig,omitzero"`
	// APIServerArguments are flags, without their dashes. They win over the fields above.
	APIServerArguments map[string][]string `json:"apiServerArguments,omitempty"`
}

// ServingInfo is a TLS profile, in the words of kube-apiserver's flags.
type ServingInfo struct {
	MinTLSVersion string   `json:"minTLSVersion,omitempty"`
	CipherSuites  []string `json:"cipherSuites,omitempty"`
}

// Defaults is what a new cluster runs. It is also what the shipped configuration renders to, so a first start needs no restart.
func Defaults() Config {
	serving, _ := Serving(configv1.TLSProfiles[configv1.TLSProfileIntermediateType])
	return Config{ServingInfo: serving, AuditConfig: Audit{Profile: configv1.NoneAuditProfileType}}
}

// Serving translates a profile, and returns the ciphers that Go does not have.
func Serving(profile *configv1.TLSProfileSpec) (serving ServingInfo, unknown []string) {
	serving.MinTLSVersion = string(profile.MinTLSVersion)
	for _, name := range profile.Ciphers {
		names := append(crypto.OpenSSLToIANACipherSuites([]string{name}), name)
		if _, err := cliflag.TLSCipherSuites(names[:1]); err != nil {
			unknown = append(unknown, name)
		} else {
			serving.CipherSuites = append(serving.CipherSuites, names[0])
		}
	}
	return serving, unknown
}

// Flags returns the flags that c stands for. The two paths are used only if something is audited.
func (c Config) Flags(auditPolicy, auditLog string) []string {
	values := map[string][]string{}
	if version := c.ServingInfo.MinTLSVersion; version != "" {
		values["tls-min-version"] = []string{version}
	}
	if c.ServingInfo.MinTLSVersion != string(configv1.VersionTLS13) {
		values["tls-cipher-suites"] = c.ServingInfo.CipherSuites
	}
	for _, origin := range c.CORSAllowedOrigins {
		values["cors-allowed-origins"] = append(values["cors-allowed-origins"], csvField(origin))
	}
	if c.AuditConfig.enabled() {
		values["audit-policy-file"], values["audit-log-path"] = []string{auditPolicy}, []string{auditLog}
		values["audit-log-maxsize"], values["audit-log-maxbackup"] = []string{"100"}, []string{"3"}
	}
	maps.Copy(values, c.APIServerArguments)
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return flags
}

// csvField keeps a flag that takes a list from splitting value at its commas.
func csvField(value string) string {
	var field strings.Builder
	_ = csv.NewWriter(&field).WriteAll([][]string{{value}})
	return strings.TrimSuffix(field.String(), "\n")
}

// wiring starts the names of the flags that tie kube-apiserver to the rest of the cluster. With
// one of them changed it may well come up, but cut off from the operator that could change it back.
var wiring = []string{
	"advertise-address", "authentication-token-webhook-config-file", "oauth-metadata-file",
	"authorization-mode", "authorization-config", "bind-address", "client-ca-file", "enable-aggregator-routing",
	"encryption-provider-config", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix", "etcd-servers", "proxy-client-",
	"requestheader-", "secure-port", "service-cluster-ip-range", "tls-cert-file", "tls-private-key-file",
}

// Validate refuses what is known to go wrong without trying it.
func (c Config) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(c.APIServerArguments)) {
		if name == "" || strings.HasPrefix(name, "-") || strings.ContainsAny(name, "= _") {
			return fmt.Errorf("apiServerArguments: %q is not the name of a flag; write one such as event-ttl", name)
		}
		if slices.ContainsFunc(wiring, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return fmt.Errorf("apiServerArguments: %s connects kube-apiserver to the rest of the cluster, and cannot be overridden", name)
		}
	}
	_, err := c.AuditConfig.Policy()
	return err
}
