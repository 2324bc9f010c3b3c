package install_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/internal/platform/serveconfig"
	"github.com/slipway-project/slipway/test/testcluster"
)

var (
	alphaVersion = regexp.MustCompile(`^(\S+/)?v\d+alpha\d*$`)
	// alphaInText finds manifests at any depth of quoting, and imports of alpha types.
	alphaInText = regexp.MustCompile(`(?i)api_?Version[\\"']*: *[\\"']*[\w./-]*v\d+alpha\d*|(?m:^\s*(import )?(\w+ )?"(k8s\.io|github\.com/openshift)/\S*v\d+alpha\d*"$)`)
)

// alphaIn returns the alpha versions that value names, in a field or in a manifest within a string.
func alphaIn(value any) (found []string) {
	switch value := value.(type) {
	case string:
		return append(alphaVersion.FindAllString(value, -1), alphaInText.FindAllString(value, -1)...)
	case []any:
		for _, item := range value {
			found = append(found, alphaIn(item)...)
		}
	case map[string]any:
		for _, item := range value {
			found = append(found, alphaIn(item)...)
		}
	}
	return found
}

func TestTheSearchForAlphaAPIsFindsThem(t *testing.T) {
	for _, text := range []string{
		`apiVersion: operator.openshift.io/v1alpha1`,
		`spec: {versions: [{name: v2alpha1}]}`,
		`data: {config.yaml: "kind: GenericOperatorConfig\napiVersion: operator.openshift.io/v1alpha1\n"}`,
		`data: {config.json: '{"apiVersion":"example.com/v1alpha2"}'}`,
		`source: "import (\n\tx \"k8s.io/api/rbac/v1alpha1\"\n)"`,
	} {
		var value any
		must(t, yaml.Unmarshal([]byte(text), &value))
		if len(alphaIn(value)) == 0 {
			t.Errorf("found nothing in %s", text)
		}
	}
}

func TestNothingShippedUsesAnAlphaAPI(t *testing.T) {
	contents := platform.Contents(platform.Parts())
	inPods, err := install.Plan(contents, image, install.Values{})
	must(t, err)
	outside, err := install.Render(contents, install.Endpoint{ExternalName: "localhost"})
	must(t, err)
	for _, obj := range slices.Concat(inPods, outside) {
		if found := alphaIn(obj.Object); len(found) > 0 {
			t.Errorf("%s %s uses %v", obj.GetKind(), obj.GetName(), found)
		}
	}
	root := os.DirFS(testcluster.Root())
	must(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (path[0] == '.' || slices.Contains([]string{"bin", "dist", "test", "testdata"}, entry.Name())):
			return fs.SkipDir
		case !entry.Type().IsRegular() || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, path)
		if found := alphaInText.FindAll(text, -1); len(found) > 0 {
			t.Errorf("%s uses %q", path, found)
		}
		return err
	}))
}

// dryRun returns what `slipway install --dry-run` prints, with no cluster to talk to, by kind and name.
func dryRun(t *testing.T, values string) (map[string]map[string]any, error) {
	t.Helper()
	out, err := testcluster.Command{
		Program: testcluster.Binary("slipway"), Args: []string{"install", "--image", image, "--dry-run", "-o", "yaml", "-f", "-"},
		Env: []string{"KUBECONFIG=" + filepath.Join(t.TempDir(), "none")}, Stdin: values,
	}.Run(t.Context())
	if err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	must(t, yaml.Unmarshal([]byte(out), &list))
	objects := map[string]map[string]any{}
	for _, obj := range list.Items {
		objects[obj.GetKind()+"/"+obj.GetName()] = obj.Object
	}
	return objects, nil
}

func TestTheShippedConfigIsRead(t *testing.T) {
	objects, err := dryRun(t, "")
	must(t, err)
	text, _, _ := unstructured.NestedString(objects["ConfigMap/slipway-config"], "data", "config.yaml")
	if _, err := serveconfig.Parse([]byte(text)); text == "" || err != nil {
		t.Errorf("%q gives %v", text, err)
	}
}

func TestValuesReachTheirObjects(t *testing.T) {
	objects, err := dryRun(t, `
imagePullSecrets: [mirror]
registry: {storage: {size: 7Gi, storageClassName: nfs, accessMode: ReadWriteMany}}`)
	must(t, err)
	for name, wants := range map[string][]string{
		"PersistentVolumeClaim/slipway-data": {"storage: 7Gi", "storageClassName: nfs", "ReadWriteMany"},
		"Deployment/slipway":                 {"name: mirror", "podAntiAffinity", "image: " + image},
		"PodDisruptionBudget/slipway":        {"maxUnavailable: 1"},
	} {
		text, err := yaml.Marshal(objects[name])
		must(t, err)
		for _, want := range wants {
			if !strings.Contains(string(text), want) {
				t.Errorf("%s lacks %q:\n%s", name, want, text)
			}
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"appDomain: x":             `unknown field "appDomain"`,
		"appsDomain: Not A Domain": `appsDomain "Not A Domain"`,
		"registry: {storage: {accessMode: ReadOnlyMany}}": "registry.storage.accessMode",
		"broker: {openshift: {keep_namspace: true}}":      `"openshift.keep_namspace" has no effect`,
		"broker: {openshift: {max_running_sandboxes: 0}}": "must be at least 1",
		"broker: {keep_namespace_on_error: true}":         "broker.openshift.keep_namespace_on_error",
	} {
		if _, err := dryRun(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", values, err, want)
		}
	}
}
