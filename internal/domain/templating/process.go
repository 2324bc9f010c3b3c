// Package templating turns a template and its parameters into objects.
package templating

import (
	"bytes"
	cryptorand "crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand"
	"regexp"
	"slices"
	"strings"

	templatev1 "github.com/openshift/api/template/v1"
	"github.com/openshift/library-go/pkg/template/generator"
	"github.com/openshift/library-go/pkg/template/templateprocessing"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

const (
	// A small template could otherwise expand to fill the server's memory.
	maxExpansion  = 16 << 20
	maxExpression = 1024
	// maxEntries limits a template's objects, and its parameters.
	maxEntries = 1000
	// maxStored leaves room, in what etcd takes, for an instance's status.
	maxStored = 1 << 20
)

var (
	parameterName = regexp.MustCompile(`^[a-zA-Z0-9_]+$`)
	reference     = regexp.MustCompile(`\$\{\{?([a-zA-Z0-9_]+)\}`)
)

// Validate checks what can be known before the parameters have values. The path is nil for a template by itself.
func Validate(t *templatev1.Template, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	switch {
	case len(t.Objects) > maxEntries:
		return append(errs, field.TooMany(path.Child("objects"), len(t.Objects), maxEntries))
	case len(t.Parameters) > maxEntries:
		return append(errs, field.TooMany(path.Child("parameters"), len(t.Parameters), maxEntries))
	}
	for i, p := range t.Parameters {
		at := path.Child("parameters").Index(i)
		if !parameterName.MatchString(p.Name) {
			errs = append(errs, field.Invalid(at.Child("name"), p.Name, "must be made of letters, digits and underscores"))
		}
		if len(p.From) > maxExpression {
			errs = append(errs, field.TooLong(at.Child("from"), "", maxExpression))
		}
	}
	for i, obj := range t.Objects {
		var head struct {
			Kind string `json:"kind"`
		}
		if json.Unmarshal(obj.Raw, &head) != nil || head.Kind == "" {
			errs = append(errs, field.Required(path.Child("objects").Index(i).Child("kind"), "each entry must be an object with a kind"))
		}
	}
	return errs
}

// ValidateStored is Validate for a template that the cluster is to keep.
func ValidateStored(t *templatev1.Template, path *field.Path) field.ErrorList {
	if size := t.Size(); size > maxStored {
		return field.ErrorList{field.Forbidden(path.Child("objects"), fmt.Sprintf(
			"the template takes %d KiB, and the limit for a stored one is %d KiB; split it, or process it from its file", (size+1023)>>10, maxStored>>10))}
	}
	return Validate(t, path)
}

// Set gives parameters their values. It sets all that the template has, and then reports the others.
func Set(t *templatev1.Template, values map[string]string) error {
	unknown := maps.Clone(values)
	var names []string
	for i := range t.Parameters {
		p := &t.Parameters[i]
		if value, given := values[p.Name]; given {
			p.Value, p.Generate = value, ""
		}
		delete(unknown, p.Name)
		names = append(names, p.Name)
	}
	if len(unknown) == 0 {
		return nil
	}
	has := "it has none"
	if len(names) > 0 {
		has = "its parameters are " + strings.Join(names, ", ")
	}
	return fmt.Errorf("template %q has no parameter %s; %s", t.Name, strings.Join(slices.Sorted(maps.Keys(unknown)), ", "), has)
}

// Template generates the missing values and substitutes all of them, in place, exactly as `oc process --local` does.
func Template(t *templatev1.Template) (errs field.ErrorList) {
	if errs := Validate(t, nil); len(errs) > 0 {
		return errs
	}
	if errs := Generate(t, cryptorand.Reader); len(errs) > 0 {
		return errs
	}
	if expansion(t) > maxExpansion {
		return field.ErrorList{field.Forbidden(field.NewPath("objects"), fmt.Sprintf("the parameters would add more than %d MiB", maxExpansion>>20))}
	}
	defer func() {
		if recover() != nil { // The library cannot put a null into a list.
			errs = field.ErrorList{field.Forbidden(field.NewPath("objects"), "a ${{PARAMETER}} in a list cannot be null")}
		}
	}()
	errs = templateprocessing.NewProcessor(nil).Process(t)
	for _, err := range errs {
		err.BadValue = field.OmitValueType{} // It may hold passwords.
	}
	for i, obj := range t.Objects {
		if obj.Raw == nil {
			raw, err := runtime.Encode(unstructured.UnstructuredJSONScheme, obj.Object)
			if err != nil {
				errs = append(errs, field.InternalError(field.NewPath("objects").Index(i), err))
			}
			t.Objects[i] = runtime.RawExtension{Raw: bytes.TrimSpace(raw)}
		}
	}
	return errs
}

// Objects processes a template in place, and returns its objects with current API versions and no Lists.
func Objects(t *templatev1.Template) ([]manifest.Object, error) {
	if errs := Template(t); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var objects []manifest.Object
	for i, obj := range t.Objects {
		file, err := manifest.Read(fmt.Sprintf("objects[%d]", i), bytes.NewReader(obj.Raw))
		if err != nil {
			return nil, err
		}
		objects = append(objects, file.Objects...)
	}
	return objects, nil
}

// Generate gives the parameters that have no value theirs, from a source of random bytes that never fails.
func Generate(t *templatev1.Template, random io.Reader) field.ErrorList {
	var errs field.ErrorList
	for i := range t.Parameters {
		p, at := &t.Parameters[i], field.NewPath("parameters").Index(i)
		if p.Value != "" {
			continue
		}
		var err error
		switch p.Generate {
		case "":
		case "expression":
			p.Value, err = fromExpression(p.From, random)
		default:
			errs = append(errs, field.NotSupported(at.Child("generate"), p.Generate, []string{"expression"}))
			continue
		}
		p.Generate = ""
		if err != nil {
			errs = append(errs, field.Invalid(at.Child("from"), p.From, fmt.Sprintf("parameter %s cannot be generated: %v", p.Name, err)))
		} else if p.Value == "" && p.Required {
			errs = append(errs, field.Required(at, fmt.Sprintf("parameter %s is required and must be specified", p.Name)))
		}
	}
	return errs
}

func fromExpression(expression string, random io.Reader) (value string, err error) {
	defer func() {
		if recover() != nil { // The library picks from the empty alphabet of a range such as [a-a].
			err = fmt.Errorf("a range in %s is empty", expression)
		}
	}()
	generated, err := generator.NewExpressionValueGenerator(rand.New(source{random})).GenerateValue(expression)
	value, _ = generated.(string)
	return value, err
}

// A source is a rand.Source that is as fit for passwords as its reader.
type source struct{ io.Reader }

func (source) Seed(int64) {}

func (s source) Int63() int64 {
	var b [8]byte
	_, _ = s.Read(b[:])
	return int64(binary.LittleEndian.Uint64(b[:]) >> 1)
}

// expansion is about how many bytes substitution adds.
func expansion(t *templatev1.Template) int {
	sizes := map[string]int{}
	for _, p := range t.Parameters {
		sizes[p.Name] = len(p.Value)
	}
	added := func(text string) (n int) {
		for _, match := range reference.FindAllStringSubmatch(text, -1) {
			n += sizes[match[1]]
		}
		return n
	}
	total, labels := added(t.Message), 0
	for key, value := range t.ObjectLabels {
		labels += len(key) + len(value) + added(key) + added(value)
	}
	for _, obj := range t.Objects {
		total += added(string(obj.Raw)) + labels
	}
	return total + labels
}
