// Package design holds the rules of the architecture, as tests.
package design

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/testcluster"
)

const module = "github.com/slipway-project/slipway/"

// features each serve one API, and meet only through Kubernetes objects.
var features = []string{"projects", "apps", "images", "routes", "templates", "auth", "catalog", "brokers", "operators", "console"}

// layer places a package, by its path in the module. Imports may only point to lower numbers, or stay in a layer.
func layer(path string) (level int, feature string) {
	top, rest, _ := strings.Cut(path, "/")
	second, _, _ := strings.Cut(rest, "/")
	switch {
	case top == "api" || top == "osb":
		return 0, ""
	case top != "internal" || second == "testcluster":
		return 5, ""
	case second == "cli":
		return 4, ""
	case second == "platform" || second == "embedded":
		return 3, ""
	case slices.Contains(features, second):
		return 2, second
	}
	return 1, ""
}

func forbidden(from, imported string) string {
	if strings.HasPrefix(imported, "k8s.io/kubernetes/") && !strings.HasPrefix(from, "cmd/slipway-engine") {
		return "only the engine may import Kubernetes itself"
	}
	target, ours := strings.CutPrefix(imported, module)
	fromLevel, fromFeature := layer(from)
	toLevel, toFeature := layer(target)
	switch {
	case !ours:
	case toLevel > fromLevel:
		return "imports point one way"
	case fromLevel == toLevel && fromFeature != toFeature:
		return "features meet through Kubernetes objects"
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	root, files := testcluster.Root(), 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		from := strings.TrimPrefix(filepath.Dir(path), root+"/")
		for _, spec := range file.Imports {
			if rule := forbidden(from, strings.Trim(spec.Path.Value, `"`)); rule != "" {
				t.Errorf("%s imports %s: %s", strings.TrimPrefix(path, root+"/"), spec.Path.Value, rule)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestTheRulesCatchWhatTheyShould(t *testing.T) {
	for _, pair := range [][2]string{
		{"internal/apps", "k8s.io/kubernetes/pkg/apis/core"},
		{"internal/brokers/bundle", module + "internal/catalog"},
		{"internal/apiserver", module + "internal/apps"},
		{"osb", module + "internal/events"},
	} {
		if forbidden(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
