package parameters

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

func raw(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func build(t *testing.T, inline, secret string, uid types.UID) (*Set, error) {
	live := fake.NewClientBuilder().WithObjects(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "given", UID: uid}, Data: map[string][]byte{"json": []byte(secret)},
	}).Build()
	spec := &sc.RequestSpec{Parameters: raw(inline), ParametersFrom: []sc.ParametersFromSource{{SecretKeyRef: sc.SecretKeyReference{Name: "given", Key: "json"}}}}
	return Build(t.Context(), live, "shop", spec, nil)
}

func TestBuildRefusesWithoutQuotingASecret(t *testing.T) {
	for _, row := range []struct{ inline, secret, want string }{
		{`{"password": "a"}`, `{"password": "hunter22"}`, `"password" is given twice`},
		{`{}`, `hunter22`, "must hold a JSON object"},
		{`{}`, `["hunter22"]`, "must hold a JSON object"},
		{`{}`, `{"a": "` + strings.Repeat("hunter22", MaxSize/8) + `"}`, "the limit is 256 KiB"},
	} {
		if _, err := build(t, row.inline, row.secret, "uid"); err == nil || !strings.Contains(err.Error(), row.want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("want %q, got %v", row.want, err)
		}
	}
}

func TestTheChecksumFollowsValuesAndCannotBeGuessed(t *testing.T) {
	checksum := func(secret string, uid types.UID) string {
		set, err := build(t, `{}`, secret, uid)
		if err != nil {
			t.Fatal(err)
		}
		return set.Checksum
	}
	first := checksum(`{"a":1,"b":2}`, "one")
	if first != checksum(`{"b": 2, "a": 1}`, "one") || first == checksum(`{"a":1,"b":3}`, "one") || first == checksum(`{"a":1,"b":2}`, "two") {
		t.Error("the checksum must depend on the values and on the Secret's UID, and on nothing else")
	}
}

func TestCheck(t *testing.T) {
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
		"broken":             {`{"required": "size"}`, `{}`, ""},
		"explosive":          {explosive, `{}`, ""},
		"explosive and new":  {`{"$schema": "https://json-schema.org/draft/2020-12/schema",` + explosive[1:], `{}`, ""},
	} {
		err := (&Set{Values: decode([]byte(row.values))}).Check(raw(row.schema))
		if (err == nil) != (row.want == "") || (err != nil && !strings.Contains(err.Error(), row.want)) {
			t.Errorf("%s: want %q, got %v", name, row.want, err)
		}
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
