package manifest_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

const (
	route      = "apiVersion: v1\nkind: Route\nmetadata:\n  name: web\n  annotations:\n    note: |\n      café 🚢\n      ---\n"
	secret     = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nimmutable: yes\n"
	both       = route + "---\n" + secret
	routeJSON  = `{"apiVersion":"route.openshift.io/v1","kind":"Route","metadata":{"annotations":{"note":"café 🚢\n---\n"},"name":"web"}}`
	secretJSON = `{"apiVersion":"v1","immutable":true,"kind":"Secret","metadata":{"name":"key"}}`
)

func read(t *testing.T, text string) *manifest.File {
	t.Helper()
	f, err := manifest.Read("app.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func encoded(t *testing.T, f *manifest.File) string {
	t.Helper()
	out, err := manifest.List(f.Objects).MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func wide(order binary.ByteOrder, units any) string {
	out, _ := binary.Append(nil, order, units)
	return string(out)
}

func inUTF16(order binary.ByteOrder, text string) string {
	return wide(order, utf16.Encode([]rune(text)))
}

var sameFile = map[string]string{
	"plain":            both,
	"byte-order mark":  "\uFEFF" + both,
	"joined files":     "\uFEFF" + route + "\uFEFF---\n\uFEFF" + secret,
	"CRLF":             strings.ReplaceAll(both, "\n", "\r\n"),
	"CR":               strings.ReplaceAll(both, "\n", "\r"),
	"UTF-16":           inUTF16(binary.LittleEndian, "\uFEFF"+strings.ReplaceAll(both, "\n", "\r\n")),
	"UTF-16BE":         inUTF16(binary.BigEndian, "\uFEFF"+both),
	"empty documents":  "---\n# nothing\n--- # one\n" + route + "...\n---\n\n---\nnull\n---\n{}\n---\n" + secret + "---",
	"JSON stream":      routeJSON + "\n" + secretJSON,
	"JSON array":       "[" + routeJSON + ",\n\t" + secretJSON + "]",
	"JSON escapes":     strings.NewReplacer("🚢", `\ud83d\udea2`, "/", `\/`).Replace(routeJSON + secretJSON),
	"JSON beside YAML": routeJSON + "\n---\n" + secret,
	"nested lists":     `{"kind":"List","items":[{"apiVersion":"v1","kind":"List","items":[` + routeJSON + `]},{"kind":"List"},` + secretJSON + `]}`,
	"typed list":       route + "---\n{apiVersion: v1, kind: SecretList, items: [{metadata: {name: key}, immutable: true}]}",
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	want := `{"apiVersion":"v1","items":[` + routeJSON + "," + secretJSON + `],"kind":"List"}` + "\n"
	for name, text := range sameFile {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, encoded(t, read(t, text))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

var faults = []struct {
	text string
	line int
	says string
}{
	{"a: b: c\n", 1, "mapping values"},
	{secret + "---\nkind: Pod\nmetadata:\n\tname: x\n", 8, "tab"},
	{secret + "---\nkind: Pod\nmetadata:\n    name: x\n  labels: {}\nspec: {}\n", 8, "expected key"},
	{secret + "data: *missing\n", 1, "unknown anchor"},
	{"  kind: List\n  items: []\n" + secret, 1, "check its indentation"},
	{secret + "...\n" + route, 1, `"---" between objects`},
	{inUTF16(binary.LittleEndian, both), 1, "save the file as UTF-8"},
	{wide(binary.LittleEndian, []rune("\uFEFF"+both)), 1, "save the file as UTF-8"},
	{"a: &a " + strings.Repeat("x", 50_000) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]", 2, "limit of 4 MiB"},
	{"a: &a [" + strings.Repeat("x,", 99) + "]\nb: &b [" + strings.Repeat("*a,", 99) + "]\nc: [" + strings.Repeat("*b,", 99) + "]", 3, "limit of 4 MiB"},
	{"apiVersion: v1\nkind: 'Route '\n", 2, "not the name of a kind"},
	{secret + secret, 6, `"---"`},
	{secret + "# caf\xe9\n", 5, "UTF-8"},
	{secret + "\x00", 5, "not text"},
	{"{\n\"kind\": \"Pod\"\n\"spec\": {}}", 1, "invalid YAML or JSON"},
	{"{\"kind\": \"List\", \"items\": [\n" + secretJSON + ",\n{\"apiVersion\": \"v1\"}]}", 3, "no kind"},
	{"kind: List\nitems:\n- " + secretJSON + "\n- kind: Pod\n", 4, "apiVersion"},
	{"kind: List\nitems: 3\n", 2, "must be a list"},
	{"apiVersion: v1\nkind: Pod\nmetadata: web\n", 3, "must be a map"},
	{secret + "---\n\njust words\n", 7, "expected an object"},
}

func TestFaultsNameTheFileAndLine(t *testing.T) {
	for _, tc := range faults {
		_, err := manifest.Read("app.yaml", strings.NewReader(tc.text))
		if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("app.yaml:%d: ", tc.line)) || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%q: got %v, want line %d and %q", tc.text, err, tc.line, tc.says)
		}
	}
}

func TestOutdatedKindsShareOneWarning(t *testing.T) {
	f := read(t, both+`---
{apiVersion: v1, kind: RoleBinding}
---
apiVersion: v1
kind: Template
objects:
- {apiVersion: v1, kind: ImageStream, metadata: {name: "${NAME}"}}
- {apiVersion: extensions/v1beta1, kind: Deployment, spec: {template: {metadata: {labels: {app: web}}}}}
`)
	if len(f.Warnings) != 1 || !strings.Contains(f.Warnings[0], "for Deployment, RoleBinding, Route, Template,") {
		t.Errorf("warnings: %q", f.Warnings)
	}
	for _, want := range []string{
		`"authorization.openshift.io/v1"`, `"template.openshift.io/v1"`, `"image.openshift.io/v1"`, `"${NAME}"`,
		`"apps/v1","kind":"Deployment","spec":{"selector":{"matchLabels":{"app":"web"}}`,
	} {
		if got := encoded(t, f); !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}

func TestARepeatedKeyIsReported(t *testing.T) {
	f := read(t, secret+"immutable: false\n")
	if len(f.Warnings) != 1 || !strings.HasPrefix(f.Warnings[0], `app.yaml:5: "immutable"`) || f.Objects[0].Object["immutable"] != false {
		t.Errorf("got %v with %q", f.Objects[0].Object, f.Warnings)
	}
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	if _, err := manifest.Read("f", rand.NewChaCha8([32]byte{})); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
}

// FuzzRead checks that any input gives an error with a line, or objects that read back the same.
func FuzzRead(f *testing.F) {
	for _, text := range sameFile {
		f.Add([]byte(text))
	}
	for _, tc := range faults {
		f.Add([]byte(tc.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := manifest.Read("f", bytes.NewReader(data))
		if err != nil {
			var fault *manifest.Error
			if !errors.As(err, &fault) || fault.Line < 1 || fault.Line > len(data)+1 {
				t.Fatalf("an error without a line: %v", err)
			}
			return
		}
		for _, obj := range file.Objects {
			if again, _ := manifest.Upgrade(&unstructured.Unstructured{Object: obj.Object}); len(again) > 0 {
				t.Errorf("still outdated: %v", again)
			}
		}
		first := encoded(t, file)
		if second := encoded(t, read(t, first)); first != second {
			t.Errorf("%s was read back as %s", first, second)
		}
	})
}
