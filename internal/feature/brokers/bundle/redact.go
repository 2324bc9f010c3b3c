package bundle

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/redact"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
)

var (
	secretName = regexp.MustCompile(`(?i)pass(?:w|phrase|_|\b)|pwd|secret|token|key|credential`)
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

// add notes the parts of a value that are secret.
func (s *secrets) add(value any, isSecret bool, secretKey func(string) bool) {
	if isSecret {
		*s = append(*s, redact.Values(value)...)
		return
	}

	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			s.add(member, secretKey(key), secretKey)
		}
	case []any:
		for _, member := range value {
			s.add(member, false, secretKey)
		}
	}
}

// clean returns at most the last limit bytes of a text, without secrets and colours.
func (s secrets) clean(text string, limit int) string {
	text = redact.Text(colour.ReplaceAllString(text, ""), s...)
	text = strings.TrimSpace(assignment.ReplaceAllString(text, "${1}"+redact.Mark))

	if len(text) > limit {
		// The catalog hides what came from the user's Secrets, but only if it is whole.
		text = text[len(text)-limit:]
		text = "..." + text[max(0, strings.IndexAny(text, " \n")):]
	}
	return strings.ToValidUTF8(text, "")
}
