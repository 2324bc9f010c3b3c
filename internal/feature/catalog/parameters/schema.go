package parameters

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

const (
	schemaURL = "urn:plan-schema"
	// maxSteps bounds the work of one check. A small schema can refer to itself in a way that
	// takes longer than anyone would wait.
	maxSteps = 100_000
)

// CheckSchema says why a schema cannot be used, if it cannot.
func CheckSchema(schema []byte) error {
	_, err := compile(schema)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			return errors.New(status.Enumerate(new(Set).explain(cause, "keyword")))
		}
	}
	return err
}

// Check returns a Problem that names each parameter that the schema refuses. Under a schema that
// is missing or cannot be used, the broker is the judge.
func (s *Set) Check(schema *runtime.RawExtension) error {
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		if !inRange(s.Values[name]) {
			return status.Problemf(Reason, "parameter %q holds a number that is out of range; give it as a string", name)
		}
	}
	if schema == nil {
		return nil
	}
	compiled, err := compile(schema.Raw)
	if err != nil {
		return nil
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](validate(compiled, s.Values)); ok {
		return status.Problemf(Reason, "the plan does not accept these parameters: %s", status.Enumerate(s.explain(invalid, "parameter")))
	}
	return nil
}

func compile(schema []byte) (*jsonschema.Schema, error) {
	document := decode(schema)
	if document == nil {
		return nil, errors.New("it is not a JSON object")
	}
	if !inRange(document) {
		return nil, errors.New("it holds a number that is out of range")
	}
	dropForeignPatterns(document)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // The default loader reads local files.
	steps := new(budget)
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "urn:budget",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return steps, nil },
	})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// dropForeignPatterns leaves to the broker the patterns that Go cannot run, such as look-aheads.
func dropForeignPatterns(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			dropForeignPatterns(child)
		}
	case map[string]any:
		if pattern, ok := node["pattern"].(string); ok {
			if _, err := regexp.Compile(pattern); err != nil {
				delete(node, "pattern")
			}
		}
		for _, child := range node {
			dropForeignPatterns(child)
		}
	}
}

// A budget counts the subschemas that a check visits. A panic is the only way to stop the validator.
type budget int

func (b *budget) Validate(*jsonschema.ValidatorContext, any) {
	if *b++; *b > maxSteps {
		panic(b)
	}
}

func validate(schema *jsonschema.Schema, values map[string]any) error {
	defer func() {
		if cause := recover(); cause != nil {
			if _, spent := cause.(*budget); !spent {
				panic(cause)
			}
		}
	}()
	return schema.Validate(values)
}

// explain returns one sentence for each root cause, in a stable order.
func (s *Set) explain(err *jsonschema.ValidationError, noun string) []string {
	var sentences []string
	for _, cause := range err.Causes {
		sentences = append(sentences, s.explain(cause, noun)...)
	}
	name := func(more ...string) string {
		return fmt.Sprintf("%s %q", noun, strings.Join(slices.Concat(err.InstanceLocation, more), "."))
	}
	switch what := err.ErrorKind.(type) {
	case *kind.Required:
		for _, missing := range what.Missing {
			sentences = append(sentences, name(missing)+" is required")
		}
	case *kind.AdditionalProperties:
		for _, extra := range what.Properties {
			sentences = append(sentences, name(extra)+" is unknown")
		}
	default:
		if len(err.Causes) > 0 {
			break
		}
		_, detail, _ := strings.Cut((&jsonschema.ValidationError{ErrorKind: what}).Error(), ": ")
		if len(err.InstanceLocation) == 0 {
			sentences = append(sentences, detail)
		} else if s.secret[err.InstanceLocation[0]] { // The detail may quote the value.
			sentences = append(sentences, fmt.Sprintf("%s, from a Secret, breaks the schema's %q rule", name(), strings.Join(what.KeywordPath(), ".")))
		} else {
			sentences = append(sentences, name()+": "+detail)
		}
	}
	slices.Sort(sentences)
	return slices.Compact(sentences)
}
