package form

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/kube/jsonvalue"
)

func formOf(t *testing.T, properties, layout string) *Form {
	t.Helper()
	var items []any
	if err := json.Unmarshal([]byte(layout), &items); err != nil {
		t.Fatal(err)
	}
	return ForSchema("p", &runtime.RawExtension{Raw: []byte(`{"properties": {` + properties + `}}`)}, items)
}

func TestConditionsDecideWhatIsSent(t *testing.T) {
	const properties = `"a": {"type": "string"}, "b": {"type": "integer"}, "c": {"type": "string", "minLength": 2}, "on": {"type": "boolean"}`
	when := func(key, condition string) string { return fmt.Sprintf(`{"key": %q, "condition": %q}`, key, condition) }
	for name, c := range map[string]struct{ layout, entered, want string }{
		"an equal string":    {when("c", `model["a"] == "x"`), "p-a=x&p-c=cc", "map[a:x c:cc]"},
		"another string":     {when("c", `model["a"] == "x"`), "p-a=y&p-c=cc", "map[a:y]"},
		"hidden and wrong":   {when("c", `model["a"] == "x"`), "p-c=c", "map[]"},
		"shown and wrong":    {when("c", `model.a === 'x'`), "p-a=x&p-c=c", "refused"},
		"single quotes":      {when("c", `model['a'] == 'x'`), "p-a=y&p-c=cc", "map[a:y]"},
		"a number":           {when("c", `model["b"] == 2`), "p-b=2&p-c=cc", "map[b:2 c:cc]"},
		"any value":          {when("c", `model["on"]`), "p-on=true&p-c=cc", "map[c:cc on:true]"},
		"false is none":      {when("c", `model["on"]`), "p-on=false&p-c=cc", "map[on:false]"},
		"a chain":            {when("c", `model["b"]`) + "," + when("b", `model["a"]`), "p-b=2&p-c=cc", "map[]"},
		"a circle":           {when("c", `model["a"]`) + "," + when("a", `model["c"]`), "p-a=x&p-c=cc", "map[a:x c:cc]"},
		"a group's":          {`{"condition": "model.on", "items": ["a", "c"]}`, "p-a=x&p-c=cc", "map[]"},
		"no such parameter":  {when("c", `model["z"]`), "p-c=cc", "map[c:cc]"},
		"any other script":   {when("c", `model.a == 'x' || model.a == 'y'`), "p-a=y&p-c=cc", "map[a:y c:cc]"},
		"required and shown": {`{"key": "c", "required": true, "condition": "model.a"}`, "p-a=x", "refused"},
	} {
		entered, _ := url.ParseQuery(c.entered)
		got, f := "refused", formOf(t, properties, "["+c.layout+"]")
		if values := f.Read(entered); f.OK() {
			got = fmt.Sprint(values)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func schemaOf(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

const (
	storage = `{"required": ["store"], "properties": {"store": {"properties": {"label": {"type": "string"}}, "oneOf": [
		{"required": ["kind", "size"], "properties": {"kind": {"enum": ["disk"]}, "size": {"type": "integer"}}},
		{"required": ["kind", "url"], "properties": {"kind": {"enum": ["bucket"]}, "url": {"type": "string"}}}]}}}`
	tree = `{"properties": {"tree": {"$ref": "#/definitions/tree"}},
		"definitions": {"tree": {"properties": {"n": {"type": "integer"}, "next": {"$ref": "#/definitions/tree"}}}}}`
)

// What is sent is also what the form shows when it starts from that.
func TestWhatIsTypedIsSentAndShownAgain(t *testing.T) {
	one := func(property string) string { return `{"properties": {"a": ` + property + `}}` }
	for _, c := range []struct{ schema, entered, want string }{
		{one(`{"type": "number"}`), "p-a=.5", `{"a":0.5}`},
		{one(`{"type": "number"}`), "p-a=-.5e3", `{"a":-0.5e3}`},
		{one(`{"type": "integer"}`), "p-a=%2B007.", `{"a":7}`},
		{one(`{"type": "integer"}`), "p-a=9007199254740993", `{"a":9007199254740993}`},
		{one(`{"type": "number"}`), "p-a=.", "must be a number"},
		{one(`{"type": "number"}`), "p-a=1e999999999", "must be a number"},
		{one(`{"type": "integer"}`), "p-a=.5", "type integer"},
		{one(`{"type": ["string", "null"]}`), "p-a=+0042%0D%0Ax", `{"a":" 0042\nx"}`},
		{one(`{"enum": [1, "1", true, null, "x", ""]}`), "p-a=1", `{"a":1}`},
		{one(`{"enum": [1, "1", true, null, "x", ""]}`), `p-a="1"`, `{"a":"1"}`},
		{one(`{"enum": [1, "1", true, null, "x", ""]}`), "p-a=null", `{"a":null}`},
		{one(`{"enum": [1, "1", true, null, "x", ""]}`), "p-a=x", `{"a":"x"}`},
		{one(`{"enum": [1, "1", true, null, "x", ""]}`), `p-a=""`, `{"a":""}`},
		{one(`{"enum": [1]}`), "p-a=2", "among the choices"},
		{one(`{"oneOf": [{"enum": [1], "title": "One"}, {"enum": ["two"]}]}`), "p-a=two", `{"a":"two"}`},
		{one(`{"type": ["integer", "string"]}`), "p-a=2&p-a.1=5&p-a.2=5", `{"a":"5"}`},
		{one(`{"type": "array"}`), `p-a=["x"]`, `{"a":["x"]}`},
		{one(`{"type": "array"}`), `p-a=[`, "not JSON"},
		{one(`{"properties": {"b": {"properties": {"c": {"type": "boolean"}}}}}`), "p-a-b-c=false", `{"a":{"b":{"c":false}}}`},
		{one(`{"required": ["b"], "properties": {"b": {}, "c": {}}}`), "", `{}`},
		{one(`{"required": ["b"], "properties": {"b": {}, "c": {}}}`), "p-a-c=x", "required"},
		{`{"required": ["a"], "properties": {"a": {"properties": {"b": {}}}}}`, "", `{"a":{}}`},
		{`{"$ref": "#/definitions/all", "definitions": {"all": {"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}}}`, "p-a=1&p-b=2", `{"a":"1","b":"2"}`},
		{storage, "p-store=2&p-store-label=l&p-store.1-size=3&p-store.2-kind=bucket&p-store.2-url=u", `{"store":{"kind":"bucket","label":"l","url":"u"}}`},
		{storage, "p-store=1&p-store.1-kind=disk", "required"},
		{tree, `p-tree-n=1&p-tree-next={"n":2}`, `{"tree":{"n":1,"next":{"n":2}}}`},
		{`{"properties": []}`, `p={"a": 1.50}`, `{"a":1.50}`},
		{`{"$ref": "#/nowhere"}`, `p=[]`, "JSON object"},
	} {
		entered, _ := url.ParseQuery(c.entered)
		f := ForSchema("p", schemaOf(c.schema), nil)
		values := f.Read(entered)
		if !f.OK() {
			problems := f.Problem
			for _, in := range f.Fields {
				problems += in.Problem
			}
			if !strings.Contains(problems, c.want) {
				t.Errorf("%s with %s: refused with %q, want %s", c.schema, c.entered, problems, c.want)
			}
			continue
		}

		again, shown := ForSchema("p", schemaOf(c.schema), nil), url.Values{}
		again.StartFrom(values)
		for _, in := range again.Fields {
			shown.Set(in.ID, in.Value)
		}
		if first, second := jsonvalue.Encode(values, ""), jsonvalue.Encode(again.Read(shown), ""); first != c.want || second != c.want {
			t.Errorf("%s with %s: sent %s and then %s, want %s", c.schema, c.entered, first, second, c.want)
		}
	}
}

func TestASchemaThatMultipliesGivesARawForm(t *testing.T) {
	for _, shape := range []string{`{"allOf": [%[1]s, %[1]s, %[1]s]}`, `{"oneOf": [%[1]s, %[1]s, %[1]s, %[1]s]}`, `{"properties": {"a": %[1]s, "b": %[1]s, "c": %[1]s}}`} {
		definitions := `"40": {"type": "string"}`
		for i := range 40 {
			definitions += fmt.Sprintf(`, "%d": `, i) + fmt.Sprintf(shape, fmt.Sprintf(`{"$ref": "#/definitions/%d"}`, i+1))
		}
		f := ForSchema("p", schemaOf(`{"properties": {"a": {"$ref": "#/definitions/0"}}, "definitions": {`+definitions+`}}`), nil)
		if !f.Raw || !strings.Contains(f.Notice, "too intricate") {
			t.Errorf("%s gives %d fields and %q", shape, len(f.Fields), f.Notice)
		}
	}
}

func TestASettledConditionDecidesWhatCanBeChanged(t *testing.T) {
	for version, want := range map[string]int{"10": 1, "11": 0} {
		f := formOf(t, `"legacy": {"type": "string"}`, `[{"key": "legacy", "condition": "model.version == '10'"}]`)
		if f.StartFrom(map[string]any{"version": version}); len(f.Fields) != want {
			t.Errorf("version %s has %d fields", version, len(f.Fields))
		}
	}
}
