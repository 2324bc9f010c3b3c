package bundle

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
)

const (
	redacted    = "<redacted>"
	secretWords = `pass(?:w|phrase|_|\b)|pwd|secret|token|key|credential`
	// minSecret spares the values that would hide parts of ordinary words.
	minSecret = 4
)

var (
	secretName = regexp.MustCompile(`(?i)` + secretWords)
	// publicName is the credentials that say where a service is, which a message needs in order to make sense.
	publicName = regexp.MustCompile(`(?i)(^|_)(type|host|hostname|port|name|user|username|database)$`)
	// assignment finds the passwords that a bundle made up and the broker has not seen.
	assignment = regexp.MustCompile(`(?i)((?:password|passwd|passphrase|token)\w*(?:\\?["']\s*[:=]\s*\\?["']|=["']?))[^\s"'\\]+`)
	colour     = regexp.MustCompile(`\x1b\[[0-9;]*[a-zA-Z]`)
)

// secrets are the values that must not be shown.
type secrets []string

// secretsOf gathers all that a running bundle may know and that is secret.
func (r *runner) secretsOf(ctx context.Context, t *pass, results sandbox.Results) (s secrets, err error) {
	inst := t.inst
	passwords := map[string]bool{}
	for _, plan := range inst.Bundle.Spec.Plans {
		for _, p := range slices.Concat(plan.Parameters, plan.BindParameters) {
			passwords[p.Name] = passwords[p.Name] || p.DisplayType == "password"
		}
	}
	parameter := func(name string) bool { return passwords[name] || secretName.MatchString(name) }
	credential := func(name string) bool { return !publicName.MatchString(name) }
	for _, held := range []*record.Held{&inst.Held, inst.Subject(t.running().Binding)} {
		s.add(held.Parameters, false, parameter)
		s.add(held.Credentials, false, credential)
	}
	s.add(t.running().Parameters, false, parameter)
	s.add(results.Credentials, false, credential)
	for _, state := range []map[string]string{inst.State, results.State} {
		for name, value := range state {
			s.add(value, parameter(name), nil)
		}
	}
	for _, name := range t.cfg.SecretsOf(inst.Bundle.Class) {
		data, err := r.settings.Secret(ctx, name)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, value := range data {
			s.add(string(value), true, nil)
		}
	}
	return s, nil
}

// add notes the parts of a value that are secret, in each form in which a log may have them.
func (s *secrets) add(value any, isSecret bool, secretKey func(string) bool) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			s.add(member, isSecret || secretKey(key), secretKey)
		}
	case []any:
		for _, member := range value {
			s.add(member, isSecret, secretKey)
		}
	case string, json.Number:
		if text := fmt.Sprint(value); isSecret && len(text) >= minSecret {
			escaped, _ := json.Marshal(text)
			*s = append(*s, text, string(escaped[1:len(escaped)-1]), base64.StdEncoding.EncodeToString([]byte(text)),
				strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text))
			for line := range strings.Lines(text) {
				*s = append(*s, strings.TrimSpace(line))
			}
		}
	}
}

// clean returns at most the last limit bytes of a text, without secrets and colours.
func (s secrets) clean(text string, limit int) string {
	text = colour.ReplaceAllString(text, "")
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(s), func(a, b string) int { return len(b) - len(a) }) {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, redacted)
		}
	}
	text = strings.TrimSpace(assignment.ReplaceAllString(strings.NewReplacer(pairs...).Replace(text), "${1}"+redacted))
	if len(text) > limit {
		text = "..." + text[len(text)-limit:]
	}
	return strings.ToValidUTF8(text, "")
}
