package planschema

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

func raw(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func expect(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: want %q, got %v", name, want, err)
	}
}

func TestValidate(t *testing.T) {
	// Each level doubles the work of checking it.
	explosive := `{"$ref": "#/definitions/d0", "definitions": {"d60": {}`
	for n := range 60 {
		explosive += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/definitions/d%d"}, {"$ref": "#/definitions/d%[2]d"}]}`, n, n+1)
	}
	explosive += "}}"

	for name, row := range map[string]struct{ schema, values, want string }{
		"no parameters":      {`{"required": ["size"]}`, ``, `parameter "size" is required`},
		"draft 4 by default": {`{"properties": {"n": {"maximum": 3, "exclusiveMaximum": true}}}`, `{"n": 3}`, `parameter "n"`},
		"a newer draft":      {`{"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": {"n": {"const": 1}}}`, `{"n": 3}`, `parameter "n"`},
		"an item":            {`{"properties": {"zones": {"items": {"enum": ["a"]}}}}`, `{"zones": ["a", "b"]}`, `parameter "zones.1": value must be 'a'`},
		"a look-ahead":       {`{"properties": {"a": {"pattern": "(?!x)", "maxLength": 1}}}`, `{"a": "long"}`, `parameter "a": maxLength`},
		"a secret":           {`{"properties": {"pin": {"pattern": "x"}}}`, `{"pin": "42"}`, `"pin", from a Secret, breaks the schema's "pattern" rule`},
		"a huge number":      {`{}`, `{"n": 1e9999999}`, `parameter "n" holds a number that is out of range`},
		"too large":          {`{}`, `{"a": "` + strings.Repeat("x", MaxParameters) + `"}`, "the limit is 256 KiB"},
		"broken":             {`{"required": "size"}`, `{}`, ""},
		"explosive":          {explosive, `{}`, ""},
		"explosive and new":  {`{"$schema": "https://json-schema.org/draft/2020-12/schema",` + explosive[1:], `{}`, ""},
	} {
		violations := Validate(raw(row.schema), Decode([]byte(row.values)))
		expect(t, name, Refusal(violations, func(name string) bool { return name == "pin" }), row.want)
	}
}

func TestAClosedUpdateSchemaLeavesOutWhatIsUnchanged(t *testing.T) {
	for _, schema := range []string{
		`{"properties": {"size": {}}, "additionalProperties": false}`,
		`{"$ref": "#/definitions/a", "definitions": {"a": {"patternProperties": {"^s": {}}, "additionalProperties": false}}}`,
		`{"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": {"size": {}}, "unevaluatedProperties": false}`,
	} {
		values := map[string]any{"size": 2, "name": "a"}
		toSend, violations := ValidateUpdate(raw(schema), values, func(string) bool { return true })
		if fmt.Sprint(toSend) != "map[size:2]" || len(violations) > 0 {
			t.Errorf("%s: sends %v, with %v", schema, toSend, violations)
		}

		_, violations = ValidateUpdate(raw(schema), values, func(string) bool { return false })
		expect(t, schema, Refusal(violations, nil), `"name" is unknown, or cannot be changed`)
	}
}

func TestASchemaCannotReferToAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if CheckSchema([]byte(`{"$ref": "file://`+file+`"}`)) == nil {
		t.Error("the file was read")
	}
}

func plan(name, metadata string) *sc.ServicePlan {
	p := &sc.ServicePlan{ObjectMeta: metav1.ObjectMeta{Name: name}}
	p.Spec.ExternalName, p.Spec.ExternalMetadata = name, raw(metadata)
	return p
}

func TestCanChange(t *testing.T) {
	fixed, open := &sc.ServiceClass{}, &sc.ServiceClass{}
	open.Spec.PlanUpdatable = true
	dev, prod, plain, own := plan("dev", `{"updatesTo": ["prod"]}`), plan("prod", `{"updatesTo": []}`), plan("plain", `{}`), plan("own", `{}`)
	own.Spec.PlanUpdatable = new(true)

	expect(t, "listed", CanChange(open, dev, prod), "")
	expect(t, "not listed", CanChange(open, dev, plain), "it can be changed to prod")
	expect(t, "none listed", CanChange(open, prod, dev), `leave plan "prod"`)
	expect(t, "no list", CanChange(open, plain, dev), "")
	expect(t, "a fixed class", CanChange(fixed, plain, dev), `leave plan "plain"`)
	expect(t, "the plan's own word", CanChange(fixed, own, dev), "")
	expect(t, "no change", CanChange(fixed, plain, plain), "")
	expect(t, "an unknown plan", CanChange(open, nil, dev), "")
}

func TestOnlyWhatIsDeclaredIsSecret(t *testing.T) {
	p := plan("a", `{"schemas": {"service_instance": {"create": {"openshift_form_definition": ["x", {"items": ["y", {"key": "pin", "type": "password"}]}]}}}}`)
	p.Spec.InstanceCreateParameterSchema = raw(`{"properties": {"dsn": {"format": "password"}, "seed": {"writeOnly": true}, "password_policy": {}}}`)

	if got := DeclaredSecret(p); !got["pin"] || !got["dsn"] || !got["seed"] || got["password_policy"] {
		t.Errorf("got %v", got)
	}
}
