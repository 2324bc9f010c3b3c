package templating_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	templatev1 "github.com/openshift/api/template/v1"

	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/templating"
)

func TestPublishedManifestsYieldTheirObjects(t *testing.T) {
	dir := filepath.FromSlash("../../../../shared/corpus/apps")
	index, err := os.ReadFile(filepath.Join(dir, "CASES.json"))
	if err != nil {
		t.Skipf("the corpus of published manifests is absent: %v", err)
	}
	var cases map[string]struct {
		Parameters map[string]string
		Objects    int
	}
	if err := json.Unmarshal(index, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for name, tc := range cases {
		objects, err := expand(filepath.Join(dir, name), tc.Parameters)
		ours := slices.DeleteFunc(objects, func(o manifest.Object) bool {
			return !slices.Contains([]string{"apps.openshift.io/v1", "image.openshift.io/v1", "route.openshift.io/v1"}, o.GetAPIVersion())
		})
		if err != nil || len(ours) != tc.Objects {
			t.Errorf("%s: %d configs, streams and routes, want %d: %v", name, len(ours), tc.Objects, err)
		}
	}
}

func expand(path string, values map[string]string) (all []manifest.Object, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := manifest.Read(path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	for _, obj := range file.Objects {
		if obj.GetKind() != "Template" {
			all = append(all, obj)
			continue
		}
		var template templatev1.Template
		raw, err := obj.MarshalJSON()
		if err := errors.Join(err, json.Unmarshal(raw, &template)); err != nil {
			return nil, err
		}
		_ = templating.Set(&template, values) // One file's templates need not all have the same parameters.
		objects, err := templating.Objects(&template)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}
