// Package render turns layers of configuration into what a program is run with.
package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	operatorv1 "github.com/openshift/api/operator/v1"
	kjson "sigs.k8s.io/json"

	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
	"github.com/slipway-project/slipway/internal/kube/loglevel"
)

// Verbosity returns the klog level of a logLevel. Normal is 0, which leaves a program as it starts.
func Verbosity(level operatorv1.LogLevel) int {
	return map[operatorv1.LogLevel]int{operatorv1.Debug: loglevel.Debug, operatorv1.Trace: loglevel.Trace, operatorv1.TraceAll: 8}[level]
}

// KubeAPIServer merges the defaults, the log level, what was observed and the overrides, of which
// later ones win. What kube-apiserver has no use for is left out, and so causes no restart.
func KubeAPIServer(observed, overrides map[string]any, level operatorv1.LogLevel) (apiserverconfig.Config, error) {
	base := apiserverconfig.Defaults()
	if v := Verbosity(level); v > 0 {
		base.APIServerArguments = map[string][]string{"v": {strconv.Itoa(v)}}
	}
	defaults, err := Fields(base)
	if err != nil {
		return base, err
	}
	config, err := Decode[apiserverconfig.Config](jsonvalue.Merge(jsonvalue.Merge(defaults, observed), overrides))
	if err != nil {
		return base, fmt.Errorf("reading the configuration: %w", err)
	}
	return config, config.Validate()
}

// Unknown returns the paths in overrides that are no part of kube-apiserver's configuration.
func Unknown(overrides map[string]any) (paths []string) {
	content, _ := json.Marshal(overrides)
	problems, _ := kjson.UnmarshalStrict(content, &apiserverconfig.Config{}, kjson.DisallowUnknownFields)
	for _, problem := range problems {
		if unknown, ok := problem.(kjson.FieldError); ok { //nolint:errorlint // These are never wrapped.
			paths = append(paths, unknown.FieldPath())
		}
	}
	return paths
}

// Decode reads value's JSON as a T. Keys are case-sensitive, as they are to Kubernetes.
func Decode[T any](value any) (typed T, _ error) {
	content, err := json.Marshal(value)
	if err != nil {
		return typed, err
	}

	err = kjson.UnmarshalCaseSensitivePreserveInts(content, &typed)
	return typed, err
}

// Fields returns value as its JSON would be decoded.
func Fields(value any) (map[string]any, error) { return Decode[map[string]any](value) }

// Leaves returns the paths of the lists and scalars in fields, in order.
func Leaves(fields map[string]any) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		inner, isObject := fields[key].(map[string]any)
		if !isObject {
			paths = append(paths, key)
		}
		for _, path := range Leaves(inner) {
			paths = append(paths, key+"."+path)
		}
	}
	return paths
}
