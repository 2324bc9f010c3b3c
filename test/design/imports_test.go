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

	"github.com/slipway-project/slipway/test/testcluster"
)

const module = "github.com/slipway-project/slipway/"

// layers are the folders of internal/, from the bottom up. Imports may only point down, or stay in a layer.
var layers = []string{"version", "kube", "domain", "feature", "embedded", "console", "platform", "cli"}

// layer places a package by its path in the module, and names its feature if it is part of one.
func layer(path string) (level int, feature string, known bool) {
	folders := append(strings.Split(path, "/"), "", "")
	switch folders[0] {
	case "api", "osb":
		return -1, "", true
	case "cmd", "examples", "hack", "test":
		return len(layers), "", true
	case "internal":
		if folders[1] == "feature" {
			feature = folders[2]
		}
		return slices.Index(layers, folders[1]), feature, slices.Contains(layers, folders[1])
	}
	return 0, "", false
}

func forbidden(from, imported string) string {
	if strings.HasPrefix(imported, "k8s.io/kubernetes/") && !strings.HasPrefix(from, "cmd/slipway-engine") {
		return "only the engine may import Kubernetes itself"
	}

	target, ours := strings.CutPrefix(imported, module)
	fromLevel, fromFeature, known := layer(from)
	toLevel, toFeature, _ := layer(target)
	switch {
	case !known:
		return "its folder belongs to no layer"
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
		{"internal/feature/apps", "k8s.io/kubernetes/pkg/apis/core"},
		{"internal/feature/brokers/bundle", module + "internal/feature/catalog"},
		{"internal/kube/apiserver", module + "internal/feature/apps"},
		{"internal/util", "fmt"},
		{"osb", module + "internal/kube/events"},
	} {
		if forbidden(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
