// Package parameters puts together the parameters of a request to a broker, and checks them
// against a plan's schema, without ever showing the values that come from Secrets.
package parameters

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

// Reason is that of every problem with parameters.
const Reason = "ErrorWithParameters"

// ErrNoSecret is wrapped, beside a Problem, by the error for a Secret that does not exist.
var ErrNoSecret = errors.New("a Secret with parameters does not exist")

// A Set is the parameters of one request.
type Set struct {
	// Values is nil if there are none.
	Values map[string]any
	// Checksum changes when the values do.
	Checksum string

	secret map[string]bool // the names of those that came from Secrets
}

// Build merges a spec's own parameters and those of its Secrets over the defaults.
func Build(ctx context.Context, live client.Reader, namespace string, spec *sc.RequestSpec, defaults *runtime.RawExtension) (*Set, error) {
	set, given := &Set{secret: map[string]bool{}}, object(spec.Parameters)
	// Whoever reads the status must not be able to test guesses against the checksum. It is salted
	// with the Secrets' UIDs, which they cannot read.
	checksum := sha256.New()
	for _, source := range spec.ParametersFrom {
		values, salt, err := fromSecret(ctx, live, namespace, source.SecretKeyRef)
		if err != nil {
			return nil, err
		}
		checksum.Write([]byte(salt))
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if _, twice := given[name]; twice {
				return nil, status.Problemf(Reason, "parameter %q is given twice, the second time in Secret %q; remove one", name, source.SecretKeyRef.Name)
			}
			given[name], set.secret[name] = values[name], true
		}
	}
	if given = merge(object(defaults), given); len(given) == 0 {
		return set, nil
	}
	data, err := json.Marshal(given)
	if err != nil {
		return nil, fmt.Errorf("encoding parameters: %w", err)
	}
	if err := CheckSize(data); err != nil {
		return nil, err
	}
	checksum.Write(data)
	set.Values, set.Checksum = given, fmt.Sprintf("%x", checksum.Sum(nil))
	return set, nil
}

// CheckSize returns a Problem if encoded parameters are too large.
func CheckSize(data []byte) error { return problem(planschema.CheckSize(data)) }

// Check returns a Problem that names each parameter that the schema refuses.
func (s *Set) Check(schema *runtime.RawExtension) error {
	return problem(planschema.Refusal(planschema.Validate(schema, s.Values), s.isSecret))
}

func (s *Set) isSecret(name string) bool { return s.secret[name] }

func problem(refusal error) error {
	if refusal == nil {
		return nil
	}
	return status.Problemf(Reason, "%v", refusal)
}

func fromSecret(ctx context.Context, live client.Reader, namespace string, ref sc.SecretKeyReference) (values map[string]any, uid string, err error) {
	var secret corev1.Secret
	switch err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &secret); {
	case apierrors.IsNotFound(err):
		return nil, "", errors.Join(ErrNoSecret, status.Problemf(Reason, "Secret %q, named in parametersFrom, does not exist; create it", ref.Name))
	case err != nil:
		return nil, "", fmt.Errorf("reading Secret %s: %w", ref.Name, err)
	}
	data, found := secret.Data[ref.Key]
	if !found {
		return nil, "", status.Problemf(Reason, "Secret %q has no key %q; its keys are %s", ref.Name, ref.Key, status.Enumerate(slices.Sorted(maps.Keys(secret.Data))))
	}
	if values = planschema.Decode(data); values == nil {
		return nil, "", status.Problemf(Reason, `key %q of Secret %q must hold a JSON object, such as {"password": "..."}`, ref.Key, ref.Name)
	}
	return values, string(secret.UID), nil
}

// Properties returns the parameters as the status shows them.
func (s *Set) Properties(user *sc.UserInfo) *sc.Properties {
	shown := maps.Clone(s.Values)
	for name := range s.secret {
		shown[name] = status.Redacted
	}
	return &sc.Properties{Parameters: Raw(shown), ParameterChecksum: s.Checksum, UserInfo: user}
}

// Secrets returns the strings that a spec's Secrets hold, as far as they can be read.
func Secrets(ctx context.Context, live client.Reader, namespace string, spec *sc.RequestSpec) []string {
	var found []string
	for _, source := range spec.ParametersFrom {
		values, _, _ := fromSecret(ctx, live, namespace, source.SecretKeyRef)
		found = appendStrings(found, values)
	}
	return found
}

func appendStrings(found []string, value any) []string {
	switch value := value.(type) {
	case string:
		found = append(found, value)
	case json.Number:
		found = append(found, value.String())
	case []any:
		for _, item := range value {
			found = appendStrings(found, item)
		}
	case map[string]any:
		for _, item := range value {
			found = appendStrings(found, item)
		}
	}
	return found
}

// Defaults merges a plan's default parameters over its class's.
func Defaults(class sc.Class, plan sc.Plan) *runtime.RawExtension {
	return Raw(merge(object(class.OfferingSpec().DefaultProvisionParameters), object(plan.OfferingSpec().DefaultProvisionParameters)))
}

// merge changes and returns base. Objects are merged key by key, and anything else is replaced.
func merge(base, over map[string]any) map[string]any {
	for name, value := range over {
		inner, isObject := value.(map[string]any)
		if below, ok := base[name].(map[string]any); ok && isObject {
			value = merge(below, inner)
		}
		base[name] = value
	}
	return base
}

// Raw encodes an object that was decoded from JSON. One that is empty, or cannot be stored, gives nil.
func Raw(values map[string]any) *runtime.RawExtension {
	data, err := json.Marshal(values)
	if err != nil || len(values) == 0 || !planschema.InRange(values) {
		return nil
	}
	return &runtime.RawExtension{Raw: data}
}

// object decodes a field that the CRD holds to be an object. It is never nil.
func object(raw *runtime.RawExtension) map[string]any {
	if raw != nil {
		if values := planschema.Decode(raw.Raw); values != nil {
			return values
		}
	}
	return map[string]any{}
}
