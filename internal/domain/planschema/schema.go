// Package planschema holds what the catalog, the CLI and the console must agree on about plans: which
// parameters a plan takes, where their values are kept, and which changes of plan are possible.
package planschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// MaxSchema is the protocol's limit on a schema, in bytes.
	MaxSchema = 64 << 10
	// MaxParameters limits the parameters of one request, in bytes. The status holds two copies of them.
	MaxParameters = 256 << 10

	// maxSteps bounds the work of one check. A small schema can refer to itself in a way that
	// takes longer than anyone would wait.
	maxSteps  = 100_000
	maxDigits = 400
	schemaURL = "urn:plan-schema"
)

// CheckSchema says why a schema cannot be used, if it cannot.
func CheckSchema(schema []byte) error {
	_, err := compile(schema)

	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			return errors.New(describe(violationsOf(cause), "keyword", nil))
		}
	}
	return err
}

func compile(schema []byte) (*jsonschema.Schema, error) {
	if len(schema) > MaxSchema {
		return nil, fmt.Errorf("it is larger than %d KiB", MaxSchema>>10)
	}
	document := Decode(schema)
	if document == nil {
		return nil, errors.New("it is not a JSON object")
	}
	if !InRange(document) {
		return nil, errors.New("it holds a number that is out of range")
	}
	dropForeignPatterns(document)

	steps := new(budget)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // The default loader reads local files.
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

// A budget counts the subschemas that a check visits, and more for a large value. A panic is the
// only way to stop the validator.
type budget int

func (b *budget) Validate(_ *jsonschema.ValidatorContext, value any) {
	*b++
	switch value := value.(type) {
	case string:
		*b += budget(len(value) / 256)
	case []any:
		*b += budget(len(value) / 16)
	case map[string]any:
		*b += budget(len(value) / 16)
	}

	if *b > maxSteps {
		panic(b)
	}
}

// validate finds nothing wrong if the budget runs out.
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

// InRange reports whether all of a decoded value's numbers fit a float64. The API server refuses
// others, and the validator, which computes exactly, takes long over them or panics.
func InRange(value any) bool {
	outOfRange := func(item any) bool { return !InRange(item) }

	switch value := value.(type) {
	case json.Number:
		_, err := value.Float64()
		digits, exponent, _ := strings.Cut(strings.ToLower(value.String()), "e")
		return err == nil && len(digits) <= maxDigits && len(strings.TrimLeft(exponent, "+-0")) <= len("308")
	case []any:
		return !slices.ContainsFunc(value, outOfRange)
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), outOfRange)
	}
	return true
}

// Decode returns nil for anything but a JSON object. Its numbers are json.Number, and so stay exact.
func Decode(data []byte) (values map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !json.Valid(data) || decoder.Decode(&values) != nil {
		return nil
	}
	return values
}
