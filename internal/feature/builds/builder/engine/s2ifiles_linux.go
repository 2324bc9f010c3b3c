package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// inSource stands for the source's own scripts, among the places to look.
const inSource = ".s2i/bin"

var errNoScript = errors.New("there is no script")

// scriptPlaces returns where scripts are sought, in order, given the strategy's address and the image's.
func scriptPlaces(strategy, label string) []string {
	label = cmp.Or(label, "image:///usr/libexec/s2i")
	switch {
	case strategy == "":
		return []string{inSource, label}
	case strings.HasPrefix(strategy, "image://"):
		return []string{strategy, label}
	}
	return []string{strategy, inSource, label}
}

// findScript returns the path of a script in the root. One that the image does not have is put there.
func (s *sourceBuild) findScript(ctx context.Context, name string) (string, error) {
	places := scriptPlaces(s.job.S2I.Scripts, s.config.Labels[s2iLabelPrefix+"scripts-url"])
	for _, place := range places {
		script, err := s.scriptFrom(ctx, place, name)
		if failure, ok := errors.AsType[*buildjob.Failure](err); ok && failure.Reason == buildjob.NotFound || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("getting the script %s: %w", name, err)
		}
		return script, nil
	}
	return "", fmt.Errorf("%w %s in %s; is the image an S2I builder?", errNoScript, name, strings.Join(places, " or "))
}

func (s *sourceBuild) scriptFrom(ctx context.Context, place, name string) (string, error) {
	address, err := url.Parse(place)
	if err != nil {
		return "", err
	}

	script := filepath.Join(s.destination, "scripts", name)
	switch {
	case address.Scheme == "image" || address.Scheme == "file":
		script = filepath.Join("/", address.Path, name)
		_, err = os.Stat(script)
		return script, err
	case place == inSource:
		err = copyFromSource(s.context, path.Join(inSource, name), script)
	default:
		err = s.gate.download(ctx, address.JoinPath(name).String(), script)
	}
	if err != nil {
		return "", err
	}

	who, err := lookupUser(s.config.User)
	if err != nil {
		return "", err
	}
	return script, errors.Join(os.Chmod(script, 0o755), chownAll(filepath.Dir(script), who.Uid))
}

func copyFromSource(dir, name, target string) error {
	source, err := securejoin.SecureJoin(dir, name)
	if err != nil {
		return err
	}
	return copyContent(source, target)
}

// readLines returns the lines of a file of the source that are neither blank nor comments. A missing file has none.
func readLines(dir, name string) ([]string, error) {
	file, err := securejoin.SecureJoin(dir, name)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	var lines []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

func readEnvironment(dir string) ([]buildjob.Var, error) {
	lines, err := readLines(dir, ".s2i/environment")
	if err != nil {
		return nil, err
	}

	var vars []buildjob.Var
	for _, line := range lines {
		name, value, found := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			fmt.Printf("warning: .s2i/environment: %q is not of the form NAME=VALUE\n", line)
			continue
		}
		vars = append(vars, buildjob.Var{Name: name, Value: strings.TrimSpace(value)})
	}
	return vars, nil
}

// removeIgnored deletes what .s2iignore names, and .git.
func removeIgnored(dir string) error {
	patterns, err := readLines(dir, ".s2iignore")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	ignored := map[string]bool{".git": true}
	for _, line := range patterns {
		pattern, takenBack := strings.CutPrefix(line, "!")
		matches, err := fs.Glob(root.FS(), strings.TrimPrefix(path.Clean("/"+pattern), "/"))
		if err != nil {
			return fmt.Errorf(".s2iignore: %q: %w", line, err)
		}
		for _, match := range matches {
			ignored[match] = !takenBack
		}
	}

	for name, remove := range ignored {
		if !remove {
			continue
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	return nil
}
