// Package serveconfig reads the configuration file of `slipway serve`, a GenericOperatorConfig.
package serveconfig

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	cliflag "k8s.io/component-base/cli/flag"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

const (
	kind       = "GenericOperatorConfig"
	apiVersion = "operator.openshift.io/v1"
)

// Config is what the file can change. The zero value is an empty file.
type Config struct {
	Network, Address string
	Serving          apiserver.Serving
	Election         configv1.LeaderElection
}

// Parse reads a file's text. It refuses every field that would have no effect.
func Parse(text []byte) (Config, error) {
	var header metav1.TypeMeta
	if err := yaml.Unmarshal(text, &header); err != nil {
		return Config{}, err
	}
	wrongType := fmt.Errorf("kind %q of apiVersion %q is not supported; the file must be a %s of %s", header.Kind, header.APIVersion, kind, apiVersion)
	right := header.Kind == kind && header.APIVersion == apiVersion
	if !right && header != (metav1.TypeMeta{}) {
		return Config{}, wrongType
	}

	var file configv1.GenericControllerConfig
	if err := yaml.UnmarshalStrict(text, &file); err != nil {
		return Config{}, err
	}
	if !right && !reflect.ValueOf(file).IsZero() {
		return Config{}, wrongType
	}

	config, err := convert(file)
	return config, errors.Join(err, unsupported(file))
}

func convert(file configv1.GenericControllerConfig) (Config, error) {
	info := file.ServingInfo
	config := Config{Network: info.BindNetwork, Address: info.BindAddress, Election: file.LeaderElection}
	config.Serving.MaxInFlight, config.Serving.RequestTimeout = int(info.MaxRequestsInFlight), time.Duration(info.RequestTimeoutSeconds)*time.Second
	var err error
	if config.Serving.MinTLSVersion, err = cliflag.TLSVersion(info.MinTLSVersion); err != nil {
		return config, fmt.Errorf("servingInfo.minTLSVersion: %w", err)
	}
	if config.Serving.CipherSuites, err = cliflag.TLSCipherSuites(info.CipherSuites); err != nil {
		return config, fmt.Errorf("servingInfo.cipherSuites: %w", err)
	}
	if info.MaxRequestsInFlight < 0 || info.RequestTimeoutSeconds < 0 {
		return config, errors.New("servingInfo.maxRequestsInFlight and requestTimeoutSeconds must not be negative")
	}
	lease, renew, retry := config.Timing()
	if retry <= 0 || lease <= renew || float64(renew) <= leaderelection.JitterFactor*float64(retry) {
		return config, fmt.Errorf("leaderElection: leaseDuration (%v) must exceed renewDeadline (%v), and that 1.2 times retryPeriod (%v)", lease, renew, retry)
	}
	return config, nil
}

// Timing returns the election's durations, or their defaults.
func (c Config) Timing() (lease, renew, retry time.Duration) {
	e := c.Election
	return cmp.Or(e.LeaseDuration.Duration, 15*time.Second), cmp.Or(e.RenewDeadline.Duration, 10*time.Second), cmp.Or(e.RetryPeriod.Duration, 2*time.Second)
}

func unsupported(file configv1.GenericControllerConfig) error {
	const delegated = "the cluster always decides who is asking and what they may do"
	info := file.ServingInfo
	var errs []error
	for _, field := range []struct {
		name, why string
		set       bool
	}{
		{"servingInfo.certFile", "use --cert-dir", info.CertFile != ""},
		{"servingInfo.keyFile", "use --cert-dir", info.KeyFile != ""},
		{"servingInfo.namedCertificates", "use --cert-dir", len(info.NamedCertificates) > 0},
		{"servingInfo.curvePreferences", "Go's defaults apply", len(info.CurvePreferences) > 0},
		{"servingInfo.clientCA", delegated, info.ClientCA != ""},
		{"authentication.disabled", delegated, file.Authentication.Disabled},
		{"authorization.disabled", delegated, file.Authorization.Disabled},
	} {
		if field.set {
			errs = append(errs, fmt.Errorf("%s is not supported: %s", field.name, field.why))
		}
	}
	return errors.Join(errs...)
}
