package services

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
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
func (p property) parse(text string) any {
	decode := func(value string) any { return planschema.Decode([]byte(`{"value": ` + value + `}`))["value"] }

	for _, choice := range p.Enum {
		if literal(choice) == text {
			return decode(string(choice))
		}
	}
	if types := p.types(); len(types) > 0 && !slices.Contains(types, "string") && json.Valid([]byte(text)) {
		return decode(text)
	}
	return text
}

// parameterFlags are the ways to give parameters.
type parameterFlags struct {
	pairs, secretPairs, sources, unset []string
	json                               string
}

func (p *parameterFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&p.pairs, "param", "p", nil, "a parameter, as NAME=VALUE; it gets the type that the plan's schema gives it")
	flags.StringArrayVar(&p.secretPairs, "secret-param", nil, "likewise, but kept in a Secret, where those who may only view the project cannot read it")
	flags.StringVar(&p.json, "params-json", "", "parameters, as a JSON object")
	flags.StringArrayVar(&p.sources, "params-from", nil, "parameters in a Secret of your own, as SECRET/KEY; that key holds a JSON object")
}

func (p *parameterFlags) addForChange(cmd *cobra.Command) {
	p.add(cmd)
	cmd.Flags().StringArrayVar(&p.unset, "unset", nil, "a parameter to remove")
}

func (p *parameterFlags) given() bool {
	return len(p.pairs)+len(p.secretPairs)+len(p.sources)+len(p.unset) > 0 || p.json != ""
}

// apply changes the parameters that the flags name, and keeps the others. A value goes to the Secret if
// it is there already, or if the plan, which may be nil, declares it secret.
func (p *parameterFlags) apply(obj client.Object, values *planschema.Values, plan sc.Plan, schemas ...*runtime.RawExtension) error {
	if values.Plain == nil {
		*values = planschema.Values{Plain: map[string]any{}, Secret: map[string]any{}}
	}
	var declared map[string]bool
	if plan != nil {
		declared = planschema.DeclaredSecret(plan)
	}
	set := func(name string, value any, secret bool) {
		if _, there := values.Secret[name]; !there && !secret && !declared[name] {
			values.Plain[name] = value
			return
		}
		values.Secret[name] = value
		delete(values.Plain, name)
	}

	whole := planschema.Decode([]byte(cmp.Or(p.json, "{}")))
	if whole == nil {
		return errors.New(`--params-json must be a JSON object, such as {"size": 3}`)
	}
	for name, value := range whole {
		set(name, value, false)
	}

	for _, name := range p.unset {
		if _, there := values.All()[name]; !there && !underWay(obj) {
			return fmt.Errorf("there is no parameter %q to unset", name)
		}
		delete(values.Plain, name)
		delete(values.Secret, name)
	}

	described := map[string]property{}
	for _, schema := range schemas {
		maps.Copy(described, readSchema(schema).Properties)
	}
	for i, pair := range slices.Concat(p.pairs, p.secretPairs) {
		name, text, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return errors.New("each -p and --secret-param must have the form NAME=VALUE")
		}
		set(name, described[name].parse(text), i >= len(p.pairs))
	}
	return p.addSources(planschema.SpecOf(obj))
}

func (p *parameterFlags) addSources(spec *sc.RequestSpec) error {
	for _, source := range p.sources {
		secret, key, _ := strings.Cut(source, "/")
		if secret == "" || key == "" {
			return fmt.Errorf("--params-from %s must have the form SECRET/KEY", source)
		}
		if from := (sc.ParametersFromSource{SecretKeyRef: sc.SecretKeyReference{Name: secret, Key: key}}); !slices.Contains(spec.ParametersFrom, from) {
			spec.ParametersFrom = append(spec.ParametersFrom, from)
		}
	}
	return nil
}

// checkParameters makes the catalog's own check ahead of it, so that a typo leaves no stuck object behind.
// For an update, unchanged says which parameters the instance has already. Otherwise it is nil.
func (s *session) checkParameters(ctx context.Context, obj client.Object, values planschema.Values, defaults, schema *runtime.RawExtension, unchanged func(string) bool) error {
	own, err := json.Marshal(values.All())
	if err != nil {
		return err
	}
	others, err := planschema.OtherSources(ctx, s.Client, obj)
	if err != nil {
		return err
	}

	set, err := parameters.Build(ctx, s.Client, s.Namespace, &sc.RequestSpec{Parameters: &runtime.RawExtension{Raw: own}, ParametersFrom: others}, defaults)
	switch {
	case errors.Is(err, parameters.ErrNoSecret):
		fmt.Fprintln(s.ErrOut, "Warning:", err) // The catalog waits for it.
		return nil
	case err != nil:
		return err
	}

	violations := planschema.Validate(schema, set.Values)
	if unchanged != nil {
		_, violations = planschema.ValidateUpdate(schema, set.Values, unchanged)
	}
	return planschema.Refusal(violations, func(name string) bool {
		_, plain := values.Plain[name]
		return !plain
	})
}

// sameParameters reports whether an object that exists has the values and the sources of one that is wanted.
func (s *session) sameParameters(ctx context.Context, existing, wanted client.Object, values planschema.Values) (bool, error) {
	has, err := planschema.Read(ctx, s.Client, existing)
	if err != nil {
		return false, err
	}

	others, err := planschema.OtherSources(ctx, s.Client, existing)
	return planschema.Same(has.All(), values.All()) && slices.Equal(others, planschema.SpecOf(wanted).ParametersFrom), err
}
