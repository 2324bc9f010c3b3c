package diagnose

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestSecretsAreStruckOutOfText(t *testing.T) {
	r := newRedactor([]string{"sesame\n", "sesame-and-more", "p@ss w/rd", "true", `{"auths": {"registry.example.test": {"username": "serviceaccount", "password": "inside-the-json"}}}`, "user=ann\ntoken=on-the-second-line\n"})
	for text, want := range map[string]string{
		"login with sesame ok":   "login with REDACTED ok",
		"sesame-and-more":        "REDACTED",
		"c2VzYW1l":               "REDACTED",
		"?p=p%40ss+w%2Frd":       "?p=REDACTED",
		"got inside-the-json":    "got REDACTED",
		"got on-the-second-line": "got REDACTED",
		"serviceaccount pulls registry.example.test/a": "serviceaccount pulls registry.example.test/a",
		"ready: true":                        "ready: true",
		"via http://ann:pw@proxy.test:3128/": "via http://ann:REDACTED@proxy.test:3128/",
		"http://proxy.test:3128/a@b":         "http://proxy.test:3128/a@b",
		"token sha256~abc_DEF-1 used":        "token sha256~REDACTED used",
		"jwt eyJhbGciOiJF.eyJzdWIi.c2ln":     "jwt REDACTED",
		"a\n-----BEGIN EC PRIVATE KEY-----\nMHc\n-----END EC PRIVATE KEY-----\nb": "a\nREDACTED\nb",
	} {
		if got := r.text(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}

func TestObjectsKeepTheNamesAndLoseTheValues(t *testing.T) {
	var object any
	err := yaml.Unmarshal([]byte(`
metadata:
  annotations: {copy: '{"stringData": {"kept1": "hidden"}, "env": [{"name": "kept2", "value": "hidden"}]}'}
data: {kept3: hidden}
spec:
  parameters: {kept4: {nested: hidden}}
  triggers: [{github: {secret: hidden}}]
  volumes: [{secret: {secretName: kept5}}]
  args: [kept6, --extra-vars, '{"password": "hidden"}']
  tolerations: [{key: a, value: kept7}]
`), &object)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := yaml.Marshal(newRedactor(nil).value(object))
	if strings.Contains(string(text), "hidden") || strings.Count(string(text), "kept") != 7 {
		t.Errorf("the object becomes\n%s", text)
	}
}
