package console

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
)

func formOf(t *testing.T, properties, layout string) *form {
	t.Helper()
	var items []any
	if err := json.Unmarshal([]byte(layout), &items); err != nil {
		t.Fatal(err)
	}
	return newForm("p", &runtime.RawExtension{Raw: []byte(`{"properties": {` + properties + `}}`)}, items)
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
		got := "refused"
		if values, ok := formOf(t, properties, "["+c.layout+"]").read(entered); ok {
			got = fmt.Sprint(values.plain)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	f := formOf(t, `"n": {"enum": [1, 2]}, "s": {"type": "string", "default": "nullable"}, "list": {"type": "array"},
		"big": {"type": "integer"}, "pin": {"type": "string"}`, `[{"key": "pin", "type": "password"}]`)
	values, ok := f.read(url.Values{"p-n": {"2"}, "p-s": {f.field("s").Value}, "p-list": {`["x"]`}, "p-big": {"9007199254740993"}, "p-pin": {"0042"}})
	got, err := json.Marshal([]any{values.plain, values.secret})
	if want := `[{"big":9007199254740993,"list":["x"],"n":2,"s":"nullable"},{"pin":"0042"}]`; !ok || err != nil || string(got) != want {
		t.Errorf("got %s, %v, %v; want %s", got, ok, err, want)
	}
}

func TestASettledConditionDecidesWhatCanBeChanged(t *testing.T) {
	for version, want := range map[string]int{"10": 1, "11": 0} {
		f := formOf(t, `"legacy": {"type": "string"}`, `[{"key": "legacy", "condition": "model.version == '10'"}]`)
		if f.startFrom(map[string]string{"version": version}); len(f.Fields) != want {
			t.Errorf("version %s has %d fields", version, len(f.Fields))
		}
	}
}

func TestOnlyWebAddressesBecomeLinks(t *testing.T) {
	for address, linked := range map[string]bool{
		"https://a.test/x": true, "HTTP://a.test": true, "javascript:void(0)": false, "data:text/html,x": false,
		"//a.test": false, "/logout": false, "https:": false, "mailto:a@a.test": false,
	} {
		if got := webLink(address); (got != "") != linked {
			t.Errorf("%s gives %q", address, got)
		}
	}
}
