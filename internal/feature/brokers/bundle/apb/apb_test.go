package apb

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/slipway-project/slipway/osb"
)

const head = "version: 1.0\nname: db-apb\n"

const lenient = `_shared: &shared
  - {name: user, type: STRING, required: "True", maxlength: 8, display_group: Login}
  - {name: password, type: string, display_type: password, display_group: Login}
` + head + `bindable: Yes
colour: red
plans:
  - &dev
    name: dev
    free: True
    parameters:
      - {name: version, type: enum, enum: [9.60, 10], default: 9.60, required: true, updatable: true}
      - {name: size, type: int, default: "2", exclusive_minimum: 0, dependencies: [{key: version, value: "10"}]}
      - {name: token, type: string, required: true}
    bind_parameters: *shared
    updates_to: [prod]
  - <<: *dev
    name: prod
`

func TestALenientSpecBecomesAService(t *testing.T) {
	spec, runtime, err := FromLabels(Labels([]byte(lenient)))
	if err != nil || runtime != 2 {
		t.Fatal(runtime, err)
	}
	if diff := cmp.Diff([]Problem{{7, `unknown key "colour" is ignored`}}, spec.Warnings); diff != "" {
		t.Error(diff)
	}
	service := spec.Service("dh-db-apb", "token")
	if !service.Bindable || !service.PlanUpdateable || service.Plans[1].Name != "prod" || !*service.Plans[1].Free {
		t.Errorf("the service is %+v", service)
	}
	const open = `{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","properties":{`
	const version = `"version":{"type":"string","default":"9.60","enum":["9.60","10"]}},`
	const closed = `"additionalProperties":false}`
	plan := service.Plans[1]
	layout, _ := json.Marshal(plan.Metadata["schemas"].(map[string]any)["service_binding"])
	for got, want := range map[string]string{
		string(plan.Schemas.Instance.Create.Parameters): open + `"size":{"type":"integer","default":2,"minimum":0,"exclusiveMinimum":true},` + version + closed,
		string(plan.Schemas.Instance.Update.Parameters): open + version + `"additionalProperties":true}`,
		string(plan.Schemas.Binding.Create.Parameters):  open + `"password":{"type":"string"},"user":{"type":"string","maxLength":8}},"required":["user"],` + closed,
		string(layout): `{"create":{"openshift_form_definition":[{"title":"Login","type":"fieldset","items":["user",{"key":"password","type":"password"}]}]}}`,
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

var invalid = map[string]string{
	"":                                    "line 1: the file is empty",
	"a: b\nc: d\ne: f: g":                 "line 3: not valid YAML",
	"- a":                                 "line 1: apb.yml must be a mapping",
	"a: &a [*a]":                          "aliases expand to too much",
	"name: a\nversion: 2.0":               `line 2: version must be 1.0 or 1.0.0, not "2.0"`,
	"version: 1.0\nname: My App":          "line 2: name must be",
	head + "plans: []":                    "line 3: plans must list at least one plan",
	head + "bindable: maybe":              "line 3: bindable must be true or false",
	head + "plans:\n- free: true":         "line 4: the plan needs a name",
	head + "plans:\n- name: a\n- name: a": `line 5: there is already a plan named "a"`,
	head + "plans:\n- name: a\n  parameters:\n  - name: p\n    type: float": `line 7: the type of "p" must be`,
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range invalid {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestALargeFileIsRefused(t *testing.T) {
	if _, err := Parse([]byte(lenient + strings.Repeat("#", MaxSize))); err == nil || !strings.Contains(err.Error(), "limit of 128 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestLabels(t *testing.T) {
	spec := Labels([]byte(lenient))[SpecLabel]
	for _, c := range []struct {
		labels  map[string]string
		runtime int
	}{
		{map[string]string{SpecLabel: spec[:76] + "\n" + spec[76:]}, 1},
		{map[string]string{SpecLabel: spec, RuntimeLabel: "1", BundleRuntimeLabel: "2"}, 2},
		{map[string]string{SpecLabel: spec, RuntimeLabel: "3"}, 0},
		{map[string]string{SpecLabel: "?"}, 0},
		{nil, 0},
	} {
		if _, runtime, err := FromLabels(c.labels); runtime != c.runtime || (err == nil) != (runtime > 0) {
			t.Errorf("%.30v: runtime %d, error %v", c.labels, runtime, err)
		}
	}
}

func TestNamesAndIDsAreTheOldOnes(t *testing.T) {
	class := ClassName("dh", "postgresql-apb")
	got := []string{ClassID(class), PlanID(class, "dev"), ClassName("a.b", "c/d:e"), ClassName("r", strings.Repeat("x", 48)+"-apb")}
	want := []string{"1dda1477cace09730bd8ed7a6505607e", "7f4a5e35e4af2beb70076e72fab0b7ff", "a-b-c-d-e", "r-" + strings.Repeat("x", 48)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPublishedSpecs(t *testing.T) {
	files, _ := filepath.Glob("../../../../../../shared/corpus/bundles/*-apb.yml")
	if len(files) == 0 {
		t.Skip("the corpus is not beside the repository")
	}
	for _, file := range files {
		data, _ := os.ReadFile(file)
		spec, err := Parse(data)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		checkService(t, spec)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(lenient))
	for text := range invalid {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := Parse(data)
		if err == nil {
			checkService(t, spec)
		} else if problems, _ := errors.AsType[Problems](err); len(problems) == 0 || problems[0].Line < 1 {
			t.Fatalf("the error names no line: %v", err)
		}
	})
}

// checkService checks that what Parse lets in can be sent, and has schemas that compile.
func checkService(t *testing.T, spec *Spec) {
	service := spec.Service("class")
	if _, err := json.Marshal(service); err != nil {
		t.Fatal(err)
	}
	for _, plan := range service.Plans {
		for _, s := range []osb.Schema{plan.Schemas.Instance.Create, plan.Schemas.Instance.Update, plan.Schemas.Binding.Create} {
			compiler := jsonschema.NewCompiler()
			doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(s.Parameters))
			if err = errors.Join(err, compiler.AddResource("mem:schema", doc)); err == nil {
				_, err = compiler.Compile("mem:schema")
			}
			if err != nil {
				t.Fatalf("%s: %v", s.Parameters, err)
			}
		}
	}
}
