// Package config reads the bundle broker's settings.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// Config is the content of broker-config.
type Config struct {
	Registries []Registry `json:"registry"`
	Sandbox    Sandbox    `json:"openshift"`
	Broker     Broker     `json:"broker"`
	Secrets    []Secret   `json:"secrets"`

	// Warnings name the keys that have no effect.
	Warnings []string `json:"-"`
}

// Sandbox says how bundles run.
type Sandbox struct {
	Role          string            `json:"sandbox_role"`
	PullPolicy    corev1.PullPolicy `json:"image_pull_policy"`
	Keep          bool              `json:"keep_namespace"`
	KeepOnError   bool              `json:"keep_namespace_on_error"`
	KeepFor       metav1.Duration   `json:"keep_namespace_for"`
	MaxKept       int               `json:"max_kept_namespaces"`
	MaxRunning    int               `json:"max_running_sandboxes"`
	StartTimeout  metav1.Duration   `json:"start_timeout"`
	ActionTimeout metav1.Duration   `json:"action_timeout"`
}

// Broker says how requests are dealt with.
type Broker struct {
	Paused          bool            `json:"paused"`
	LaunchOnBind    bool            `json:"launch_apb_on_bind"`
	UserAuthRule    string          `json:"user_auth_rule"`
	RefreshInterval metav1.Duration `json:"refresh_interval"`
	Backoff         metav1.Duration `json:"retry_backoff"`
	MaxBackoff      metav1.Duration `json:"max_retry_backoff"`
}

// A Secret, in the broker's namespace, is given to the bundles of one class.
type Secret struct {
	Title string `json:"title"`
	Class string `json:"apb_name"`
	Name  string `json:"secret"`
}

// A Registry is a source of bundles.
type Registry struct {
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	URL        string   `json:"url"`
	Org        string   `json:"org"`
	Tag        string   `json:"tag"`
	Images     []string `json:"images"`
	Namespaces []string `json:"namespaces"`

	User     string `json:"user"`
	Password string `json:"pass"`
	Token    string `json:"token"`
	AuthType string `json:"auth_type"`
	AuthName string `json:"auth_name"`

	Allow         []*regexp.Regexp `json:"white_list"`
	Deny          []*regexp.Regexp `json:"black_list"`
	FailOnError   bool             `json:"fail_on_error"`
	SkipVerifyTLS bool             `json:"skip_verify_tls"`
}

// The types of registry. Several older names mean OCI.
const (
	ImageStreams = "local_openshift"
	DockerHub    = "dockerhub"
	Quay         = "quay"
	OCI          = "apiv2"
)

// Parse reads the text of broker-config. What it leaves out has its default.
func Parse(text string) (*Config, error) {
	duration := func(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }
	c := &Config{
		Sandbox: Sandbox{
			Role: "edit", PullPolicy: corev1.PullIfNotPresent, KeepFor: duration(time.Hour), MaxKept: 5, MaxRunning: 10,
			StartTimeout: duration(5 * time.Minute), ActionTimeout: duration(time.Hour),
		},
		Broker: Broker{RefreshInterval: duration(10 * time.Minute), Backoff: duration(10 * time.Second), MaxBackoff: duration(15 * time.Minute)},
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	unknown, err := json.UnmarshalStrict(data, c, json.DisallowUnknownFields)
	if err != nil {
		return nil, err
	}
	for _, key := range unknown {
		c.Warnings = append(c.Warnings, strings.TrimPrefix(key.Error(), "unknown field ")+" has no effect")
	}
	if c.Registries == nil {
		c.Registries = []Registry{{Name: "localregistry", Type: ImageStreams, Allow: []*regexp.Regexp{regexp.MustCompile(`.*-apb$`)}}}
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) check() error {
	var problems []error
	need := func(holds bool, format string, args ...any) {
		if !holds {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	s, b := c.Sandbox, c.Broker
	need(s.Role != "", "openshift.sandbox_role must name a ClusterRole")
	need(slices.Contains([]corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, s.PullPolicy),
		"openshift.image_pull_policy must be Always, IfNotPresent or Never")
	need(s.MaxRunning > 0, "openshift.max_running_sandboxes must be at least 1; broker.paused stops them all")
	need(s.MaxKept >= 0, "openshift.max_kept_namespaces cannot be negative")
	need(s.KeepFor.Duration >= time.Second, "openshift.keep_namespace_for must be at least 1s")
	need(s.StartTimeout.Duration >= time.Second, "openshift.start_timeout must be at least 1s")
	need(s.ActionTimeout.Duration >= time.Second, "openshift.action_timeout must be at least 1s")
	need(b.RefreshInterval.Duration >= time.Second, "broker.refresh_interval must be at least 1s")
	need(b.Backoff.Duration >= time.Second, "broker.retry_backoff must be at least 1s")
	need(b.MaxBackoff.Duration >= b.Backoff.Duration, "broker.max_retry_backoff must be at least broker.retry_backoff")
	for i, secret := range c.Secrets {
		need(secret.Class != "" && secret.Name != "", "secrets[%d] needs apb_name and secret", i)
	}
	for i := range c.Registries {
		r := &c.Registries[i]
		r.complete()
		need(len(validation.IsDNS1123Subdomain(r.Name)) == 0 && len(r.Name) <= 40,
			"registry[%d].name must be at most 40 lower-case letters, digits, dots and dashes", i)
		need(c.Registry(r.Name) == r, "registry[%d].name %q is used twice", i, r.Name)
		need(slices.Contains([]string{ImageStreams, DockerHub, Quay, OCI}, r.Type),
			"registry[%d].type must be %s, %s, %s or %s, not %q", i, ImageStreams, OCI, DockerHub, Quay, r.Type)
		need(r.Type != OCI || r.URL != "", "registry[%d] needs a url", i)
		need(r.Type != DockerHub && r.Type != Quay || r.Org != "", "registry[%d] needs an org", i)
		need(r.AuthType == "" || r.AuthType == "config" || r.AuthType == "secret" && r.AuthName != "",
			"registry[%d].auth_type must be config, or secret with an auth_name", i)
		need(!slices.Contains(slices.Concat(r.Allow, r.Deny), nil), "registry[%d] has an empty entry in white_list or black_list", i)
	}
	return errors.Join(problems...)
}

func (r *Registry) complete() {
	if r.Type = strings.ToLower(r.Type); slices.Contains([]string{"openshift", "rhcc", "partner_rhcc", "registry_proxy"}, r.Type) {
		r.Type = OCI
	}
	r.Tag = cmp.Or(r.Tag, "latest")
	if len(r.Namespaces) == 0 {
		r.Namespaces = []string{"openshift"}
	}
}

// Registry returns the registry of that name, or nil.
func (c *Config) Registry(name string) *Registry {
	for i := range c.Registries {
		if c.Registries[i].Name == name {
			return &c.Registries[i]
		}
	}
	return nil
}

// SecretsOf returns the names of the Secrets that a class's bundle is given.
func (c *Config) SecretsOf(class string) (names []string) {
	for _, s := range c.Secrets {
		if s.Class == class && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

// Pause returns the back-off after a number of failures in a row.
func (b Broker) Pause(failures int) time.Duration {
	return backoff.Doubling(b.Backoff.Duration, b.MaxBackoff.Duration, failures)
}

// Keeps reports whether the sandbox of an action with this outcome is kept.
func (s Sandbox) Keeps(failed bool) bool { return s.MaxKept > 0 && (s.Keep || s.KeepOnError && failed) }
