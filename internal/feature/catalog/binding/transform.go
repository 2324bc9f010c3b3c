package binding

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
)

// CheckTransform says what is wrong with a transform, whatever the credentials are.
func CheckTransform(t sc.SecretTransform) error {
	switch {
	case t.RenameKey != nil:
		return checkKey(t.RenameKey.To)
	case t.AddKey == nil:
		return nil
	case t.AddKey.JSONPathExpression != nil:
		if err := jsonpath.New("").Parse(*t.AddKey.JSONPathExpression); err != nil {
			return fmt.Errorf("jsonPathExpression: %w", err)
		}
	}
	return checkKey(t.AddKey.Key)
}

func checkKey(key string) error {
	if len(validation.IsConfigMapKey(key)) > 0 {
		return fmt.Errorf("%q cannot be a key of a Secret, which takes letters, digits, '-', '_' and '.'", key)
	}
	return nil
}

// transform turns credentials into a Secret's data. Strings stay as they are, and other values
// become JSON. Its errors name keys, and never values.
func transform(credentials map[string]any, transforms []sc.SecretTransform, sources map[int]map[string][]byte) (map[string][]byte, error) {
	values := map[string]any{}
	maps.Copy(values, credentials)
	for i, t := range transforms {
		switch {
		case t.RenameKey != nil:
			if value, found := values[t.RenameKey.From]; found {
				delete(values, t.RenameKey.From)
				values[t.RenameKey.To] = value
			}
		case t.RemoveKey != nil:
			delete(values, t.RemoveKey.Key)
		case t.AddKeysFrom != nil:
			for key, value := range sources[i] {
				values[key] = string(value)
			}
		case t.AddKey != nil:
			value, ok := evaluate(t.AddKey, values)
			if !ok {
				return nil, fmt.Errorf("spec.secretTransforms[%d]: %q does not fit the credentials, whose keys are %s",
					i, *t.AddKey.JSONPathExpression, strings.Join(slices.Sorted(maps.Keys(values)), ", "))
			}
			values[t.AddKey.Key] = value
		}
	}
	data := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := checkKey(key); err != nil {
			return nil, fmt.Errorf("%w; rename it in spec.secretTransforms", err)
		}
		data[key] = []byte(jsonvalue.Text(values[key]))
	}
	return data, nil
}

func evaluate(add *sc.AddKeyTransform, values map[string]any) (string, bool) {
	switch {
	case add.JSONPathExpression != nil:
		path, out := jsonpath.New(""), &boundedText{}
		ok := path.Parse(*add.JSONPathExpression) == nil && path.Execute(out, values) == nil
		return out.text.String(), ok
	case add.StringValue != nil:
		return *add.StringValue, true
	}
	return string(add.Value), true
}

// boundedText stops a chain of expressions, each of which doubles the last, at what a Secret can hold.
type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > corev1.MaxSecretSize {
		return 0, bytes.ErrTooLarge
	}
	return b.text.Write(p)
}
