package services

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/parameters"
)

// parameterSchema is the part of a plan's JSON schema that the command line goes by.
type parameterSchema struct {
	Properties map[string]property
	Required   []string
}

type property struct {
	// Type is one name or several.
	Type               json.RawMessage
	Title, Description string
	Default            json.RawMessage
	Enum               []json.RawMessage
}

func readSchema(raw *runtime.RawExtension) (schema parameterSchema) {
	if raw != nil {
		_ = json.Unmarshal(raw.Raw, &schema) // What can be read is of use, and the server judges the rest.
	}
	return schema
}

func (p property) types() []string {
	var several []string
	if json.Unmarshal(p.Type, &several) == nil || p.Type == nil {
		return several
	}
	return []string{literal(p.Type)}
}

// parse gives text the type that the schema asks for. Text that does not have that type
// stays a string, for the schema to refuse by name.
func (p property) parse(text string) json.RawMessage {
	for _, choice := range p.Enum {
		if literal(choice) == text {
			return choice
		}
	}
	if types := p.types(); len(types) > 0 && !slices.Contains(types, "string") && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text) // Any string can be encoded.
	return quoted
}

// parameterFlags are the ways to give parameters.
type parameterFlags struct {
	pairs, secrets, unset []string
	json                  string
}

func (p *parameterFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&p.pairs, "param", "p", nil, "a parameter, as NAME=VALUE; it gets the type that the plan's schema gives it")
	flags.StringVar(&p.json, "params-json", "", "parameters, as a JSON object")
	flags.StringArrayVar(&p.secrets, "params-from", nil, "parameters that stay secret, as SECRET/KEY; that key of the Secret holds a JSON object")
}

func (p *parameterFlags) given() bool {
	return len(p.pairs)+len(p.secrets)+len(p.unset) > 0 || p.json != ""
}

// apply changes the parameters that the flags name, and keeps the others.
func (p *parameterFlags) apply(spec *sc.RequestSpec, schemas ...*runtime.RawExtension) error {
	values := map[string]json.RawMessage{}
	if spec.Parameters != nil {
		if err := json.Unmarshal(spec.Parameters.Raw, &values); err != nil {
			return err
		}
	}
	if p.json != "" && (!bytes.HasPrefix(bytes.TrimSpace([]byte(p.json)), []byte("{")) || json.Unmarshal([]byte(p.json), &values) != nil) {
		return errors.New(`--params-json must be a JSON object, such as {"size": 3}`)
	}
	for _, name := range p.unset {
		if values[name] == nil {
			return fmt.Errorf("there is no parameter %q to unset", name)
		}
		delete(values, name)
	}
	for _, pair := range p.pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return fmt.Errorf("-p %s must have the form NAME=VALUE", pair)
		}
		var described property
		for _, schema := range schemas {
			if found, ok := readSchema(schema).Properties[name]; ok {
				described = found
			}
		}
		values[name] = described.parse(text)
	}
	for _, source := range p.secrets {
		secret, key, _ := strings.Cut(source, "/")
		if secret == "" || key == "" {
			return fmt.Errorf("--params-from %s must have the form SECRET/KEY", source)
		}
		if from := (sc.ParametersFromSource{SecretKeyRef: sc.SecretKeyReference{Name: secret, Key: key}}); !slices.Contains(spec.ParametersFrom, from) {
			spec.ParametersFrom = append(spec.ParametersFrom, from)
		}
	}
	if spec.Parameters = nil; len(values) == 0 {
		return nil
	}
	raw, err := json.Marshal(values)
	spec.Parameters = &runtime.RawExtension{Raw: raw}
	return err
}

// checkParameters makes the catalog's own check ahead of it, so that a typo leaves no stuck object behind.
func (s *session) checkParameters(ctx context.Context, spec *sc.RequestSpec, defaults, schema *runtime.RawExtension) error {
	set, err := parameters.Build(ctx, s.Client, s.Namespace, spec, defaults)
	if errors.Is(err, parameters.ErrNoSecret) {
		fmt.Fprintln(s.ErrOut, "Warning:", err) // The catalog waits for it.
		return nil
	}
	if err != nil {
		return err
	}
	return set.Check(schema)
}
