package images_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/test/testcluster"
)

// The workloads have no replicas, so their rollouts end without a node.
const chartTemplate = `apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: config}
spec:
  replicas: 0
  {{- if .Values.follow }}
  triggers:
  - type: ConfigChange
  - type: ImageChange
    imageChangeParams: {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: "web:latest"}}
  {{- end }}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: {{ quote .Values.image }}, env: [{name: COLOR, value: {{ .Values.color }}}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: native
  {{- if .Values.follow }}
  annotations:
    image.openshift.io/triggers: '[{"from": {"kind": "ImageStreamTag", "name": "web:latest"}, "fieldPath": "spec.template.spec.containers[0].image"}]'
  {{- end }}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: {{ quote .Values.image }}, env: [{name: COLOR, value: {{ .Values.color }}}]}]}
`

func writeChart(t *testing.T, image string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"Chart.yaml":         "{apiVersion: v2, name: web, version: 1.0.0}",
		"values.yaml":        fmt.Sprintf("{image: %q, color: blue, follow: true}", image),
		"templates/web.yaml": chartTemplate,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestHelmUpgradesAndRollsBackAfterATagHasMoved(t *testing.T) {
	t.Parallel()
	for name, written := range map[string]string{"blank": " ", "placeholder": "example.com/placeholder:1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster(t)
			p, chart := c.Project(t), writeChart(t, written)
			helm := func(args ...string) {
				t.Helper()
				command := p.Command("helm", args...)
				command.Env = append(command.Env, "XDG_CACHE_HOME="+t.TempDir(), "XDG_CONFIG_HOME="+t.TempDir())
				if _, err := command.Run(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			push := func() string {
				return imagestream.Registry + "/" + p.Name + "/web@" + c.PushImage(t, p.Name+"/web:latest", newImage("amd64"))
			}
			// runs waits until both controllers have seen the last write, and then counts the revisions.
			runs := func(revision int, image, color string) {
				t.Helper()
				const template = "{..containers[0].image} {..containers[0].env[0].value}"
				for workload, number := range map[string]string{
					"dc/config": "{.status.latestVersion}", "deployment/native": `{.metadata.annotations.deployment\.kubernetes\.io/revision}`,
				} {
					testcluster.Eventually(t, func() error {
						out, err := p.TryOC("get", workload, "-o", "jsonpath={.metadata.generation} {.status.observedGeneration} "+number+" "+template)
						generation, _, _ := strings.Cut(out, " ")
						if want := fmt.Sprintf("%s %[1]s %d %s %s", generation, revision, image, color); err == nil && out != want {
							return fmt.Errorf("%s is %q, want %q", workload, out, want)
						}
						return err
					})
				}
			}

			first := push()
			helm("install", "web", chart)
			runs(1, first, "blue")
			second := push()
			runs(2, second, "blue")

			helm("upgrade", "web", chart)
			runs(2, second, "blue")
			helm("upgrade", "web", chart, "--set=color=green")
			runs(3, second, "green")
			helm("rollback", "web", "1")
			runs(4, second, "blue")

			// The chart still owns what the trigger has written to, so it can take the trigger away.
			helm("upgrade", "web", chart, "--set=follow=false", "--set=image=example.com/web:2")
			runs(5, "example.com/web:2", "blue")
		})
	}
}
