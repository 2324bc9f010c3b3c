package template

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/slipway-project/slipway/internal/cli/sources"
	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// maxValuesFile is as much as a Secret can hold.
const maxValuesFile = 1 << 20

// Values gathers parameters from files of NAME=VALUE lines and from such pairs. A later value replaces an earlier one.
func Values(ctx context.Context, streams genericiooptions.IOStreams, files, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range files {
		content, err := sources.Open(ctx, streams.In, name)
		if err != nil {
			return nil, err
		}
		text, err := manifest.ReadText(sources.Label(name), content, maxValuesFile)
		_ = content.Close()
		if err == nil {
			err = parseValues(sources.Label(name), text, values)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("a parameter is given as NAME=VALUE, not %q", pair)
		}
		values[name] = value
	}
	return values, nil
}

var doubleQuoted = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`)

func parseValues(file, text string, values map[string]string) error {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return &manifest.Error{File: file, Line: i + 1, Message: "expected NAME=VALUE"}
		}
		if values[name], found = unquote(value); !found {
			return &manifest.Error{File: file, Line: i + 1, Message: "the quotes around this value do not close at its end"}
		}
	}
	return nil
}

// unquote reads a value as a shell would, less the substitutions. A comment may follow it.
func unquote(raw string) (value string, ok bool) {
	value = strings.TrimSpace(raw)
	if value == "" || value[0] != '"' && value[0] != '\'' {
		value, _, _ = strings.Cut(raw, " #")
		return strings.TrimSpace(value), true
	}
	for i := 1; i < len(value); i++ {
		switch {
		case value[i] == '\\' && value[0] == '"':
			i++
		case value[i] == value[0]:
			rest := strings.TrimSpace(value[i+1:])
			if ok = rest == "" || rest[0] == '#'; value[0] == '"' {
				return doubleQuoted.Replace(value[1:i]), ok
			}
			return value[1:i], ok
		}
	}
	return "", false
}
