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
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
	"github.com/slipway-project/slipway/internal/domain/redact"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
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

	// salts holds, for each that came from a Secret, the UID of that Secret.
	salts map[string]string
}

// Build merges a spec's own parameters and those of its Secrets over the defaults.
func Build(ctx context.Context, live client.Reader, namespace string, spec *sc.RequestSpec, defaults *runtime.RawExtension) (*Set, error) {
	set, given := &Set{salts: map[string]string{}}, object(spec.Parameters)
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
			given[name], set.salts[name] = values[name], salt
		}
	}
	if given = jsonvalue.Merge(object(defaults), given); len(given) == 0 {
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

// Sources returns the Secrets that a spec takes parameters from.
func Sources(namespace string, spec *sc.RequestSpec) (secrets []client.ObjectKey) {
	for _, source := range spec.ParametersFrom {
		secrets = append(secrets, client.ObjectKey{Namespace: namespace, Name: source.SecretKeyRef.Name})
	}
	return secrets
}

// CheckSize returns a Problem if encoded parameters are too large.
func CheckSize(data []byte) error { return problem(planschema.CheckSize(data)) }

// Check returns a Problem that names each parameter that the schema refuses.
func (s *Set) Check(schema *runtime.RawExtension) error {
	return problem(planschema.Refusal(planschema.Validate(schema, s.Values), s.isSecret))
}

func (s *Set) isSecret(name string) bool {
	_, secret := s.salts[name]
	return secret
}

// ForUpdate returns the values to send to an instance that has others, or a Problem. It is never nil.
func (s *Set) ForUpdate(schema *runtime.RawExtension, has *sc.Properties) (map[string]any, error) {
	before, checksums := object(has.Parameters), s.SecretChecksums()
	unchanged := func(name string) bool {
		old, had := before[name]
		if old != redact.Mark {
			return had && planschema.Same(old, s.Values[name])
		}
		// Values can be compared only within one Secret. One that has moved is taken to be as it was.
		oldSecret, _, _ := strings.Cut(has.SecretChecksums[name], "-")
		newSecret, _, _ := strings.Cut(checksums[name], "-")
		return oldSecret != newSecret || has.SecretChecksums[name] == checksums[name]
	}

	values, violations := planschema.ValidateUpdate(schema, s.Values, unchanged)
	return values, problem(planschema.Refusal(violations, s.isSecret))
}

// SecretChecksums returns, for each value from a Secret, a checksum of that Secret's UID and a salted one of the value.
func (s *Set) SecretChecksums() map[string]string {
	checksums := map[string]string{}
	for name, salt := range s.salts {
		salted, _ := json.Marshal([]any{salt, name, s.Values[name]}) // It came from JSON.
		checksums[name] = fmt.Sprintf("%.4x-%.12x", sha256.Sum256([]byte(salt)), sha256.Sum256(salted))
	}
	return checksums
}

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
	for name := range s.salts {
		shown[name] = redact.Mark
	}
	return &sc.Properties{Parameters: Raw(shown), ParameterChecksum: s.Checksum, UserInfo: user}
}

// Secrets returns the values that the sources hold. One that is missing or malformed holds none.
func Secrets(ctx context.Context, live client.Reader, namespace string, sources []sc.ParametersFromSource) ([]string, error) {
	var found []string
	for _, source := range sources {
		values, _, err := fromSecret(ctx, live, namespace, source.SecretKeyRef)
		if _, unusable := errors.AsType[*status.Problem](err); err != nil && !unusable {
			return nil, err
		}
		found = append(found, redact.Values(values)...)
	}
	return found, nil
}

// Defaults merges a plan's default parameters over its class's.
func Defaults(class sc.Class, plan sc.Plan) *runtime.RawExtension {
	return Raw(jsonvalue.Merge(object(class.OfferingSpec().DefaultProvisionParameters), object(plan.OfferingSpec().DefaultProvisionParameters)))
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
