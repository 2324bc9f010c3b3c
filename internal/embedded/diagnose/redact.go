package diagnose

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	redacted = "REDACTED"
	// shortestValue keeps a Secret's "true" or "5432" from being struck out of every text.
	shortestValue = 6
	// shortestPart does the same for the ordinary words among a Secret's lines and JSON fields.
	shortestPart = 12
)

// credentials matches what is secret by its form. What the first group matches is kept.
var credentials = []*regexp.Regexp{
	regexp.MustCompile(`()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\z)`),
	regexp.MustCompile(`()eyJ[\w-]{8,}\.[\w-]+\.[\w-]*`),
	regexp.MustCompile(`(sha256~|slipway-pull~)[\w~.-]+`),
	regexp.MustCompile(`(Bearer |bearer |Basic )[\w~+/.=-]{12,}`),
	regexp.MustCompile(`(/webhooks/)[^/\s]+(?:/(?:generic|github|gitlab|bitbucket))\b`),
}

var urlPassword = regexp.MustCompile(`(://[^/\s:@"]*:)[^/\s"]+@`)

// A redactor strikes out the values of the cluster's Secrets, and all that has the form or the place of a secret.
type redactor struct{ known *strings.Replacer }

func newRedactor(secrets []string) redactor {
	forms := map[string]bool{}
	for _, secret := range secrets {
		for _, part := range partsOf(secret) {
			quoted, _ := json.Marshal(part)
			for _, form := range []string{part, base64.StdEncoding.EncodeToString([]byte(part)), url.QueryEscape(part), string(quoted[1 : len(quoted)-1])} {
				forms[form] = true
			}
		}
	}

	// The longest first, or a secret that starts with another would keep its end.
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(forms), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, form, redacted)
	}
	return redactor{strings.NewReplacer(pairs...)}
}

// partsOf returns a secret, and the pieces of it that may be shown alone.
func partsOf(secret string) []string {
	if len(strings.TrimSpace(secret)) < shortestValue {
		return nil
	}
	pieces := strings.FieldsFunc(secret, isSeparator)
	if parsed := map[string]any{}; json.Unmarshal([]byte(secret), &parsed) == nil {
		pieces = stringsIn(parsed)
	}

	pieces = slices.DeleteFunc(pieces, func(piece string) bool { return len(piece) < shortestPart })
	return append(pieces, secret, strings.TrimSpace(secret))
}

// isSeparator parts the lines of a file, and the names in it from their values.
func isSeparator(r rune) bool { return strings.ContainsRune(" \t\r\n=\"'", r) }

func stringsIn(value any) (found []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			found = append(found, stringsIn(item)...)
		}
	case map[string]any:
		delete(value, "username") // That of every pull Secret is "serviceaccount".
		return stringsIn(slices.Collect(maps.Values(value)))
	}
	return found
}

func (r redactor) text(text string) string {
	for _, pattern := range credentials {
		text = pattern.ReplaceAllString(text, "${1}"+redacted)
	}
	return r.known.Replace(urlPassword.ReplaceAllString(text, "${1}"+redacted+"@"))
}

// value redacts an object in place. Nothing tells whether a variable, a parameter or
// an entry of a ConfigMap is secret, so all of them lose their values and keep their names.
func (r redactor) value(value any) any {
	switch value := value.(type) {
	case string:
		return r.stringValue(value)
	case []any:
		for i := range value {
			value[i] = r.value(value[i])
			if i > 0 && value[i-1] == "--extra-vars" { // A bundle's parameters.
				value[i] = redacted
			}
		}
	case map[string]any:
		r.fields(value)
	}
	return value
}

// stringValue also looks into the copies of objects that annotations hold.
func (r redactor) stringValue(text string) string {
	var copied map[string]any
	if strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &copied) == nil {
		encoded, _ := json.Marshal(r.value(copied))
		return string(encoded)
	}
	return r.text(text)
}

func (r redactor) fields(fields map[string]any) {
	delete(fields, "managedFields")
	for key, value := range fields {
		entries, isMap := value.(map[string]any)
		_, isText := value.(string)
		switch {
		case isMap && slices.Contains([]string{"data", "stringData", "binaryData", "parameters"}, key):
			for name := range entries {
				entries[name] = redacted
			}
		case isText && (key == "secret" || key == "value" && fields["name"] != nil):
			fields[key] = redacted
		case key == "Env": // An image's, as NAME=VALUE.
			fields[key] = redacted
		default:
			fields[key] = r.value(value)
		}
	}
}
