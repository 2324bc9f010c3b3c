//go:build linux

package releases

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/version"
	"github.com/slipway-project/slipway/test/testcluster"
)

var record = flag.Bool("record", false, "write this release's folder of testdata")

const manifests = `
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: value}}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 0
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "localhost/web:1"}]}
---
{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: web}, spec: {to: {name: web}, tls: {termination: edge}}}
---
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: note}
parameters: [{name: TEXT, value: hello}]
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: "${TEXT}"}}]
---
apiVersion: template.openshift.io/v1
kind: TemplateInstance
metadata: {name: note}
spec:
  template:
    metadata: {name: note}
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: hello}}]
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: db}
spec: {clusterServiceClassExternalName: localregistry-kept-apb, clusterServicePlanExternalName: dev}
---
{apiVersion: servicecatalog.k8s.io/v1beta1, kind: ServiceBinding, metadata: {name: db}, spec: {instanceRef: {name: db}}}
`

// recorded names the objects to compare, and the parts of their status that must last.
var recorded = map[string][]string{
	"project/" + project:                     nil,
	"secret/key":                             nil,
	"secret/db":                              nil,
	"configmap/note":                         nil,
	"dc/web":                                 {"latestVersion"},
	"rc/web-1":                               nil,
	"rc/web-2":                               nil,
	"route/web":                              {"ingress"},
	"imagestream/app":                        {"tags"},
	"template/note":                          nil,
	"templateinstance/note":                  {"objects"},
	"serviceinstance/db":                     {"provisionStatus", "externalProperties", "history"},
	"servicebinding/db":                      {"externalID", "history"},
	"images.config.openshift.io/cluster":     nil,
	"apiservers.config.openshift.io/cluster": nil,
}

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("it runs once for each release, with -record")
	}
	out, err := filepath.Abs(filepath.Join("testdata", version.String()))
	must(t, err)
	must(t, os.Mkdir(out, 0o755))
	c := testcluster.Start(t, testcluster.Options{})
	p := c.Session(t)
	populate(t, c, p)
	must(t, os.WriteFile(filepath.Join(out, objectsFile), lasting(t, p), 0o644))
	for _, args := range [][]string{{"backup", filepath.Join(out, backupFile)}, {"down"}} {
		_, err := c.Run(args...)
		must(t, err)
	}
	// What is left out is written anew at each start, and names paths of this machine.
	must(t, run("tar", "-czf", filepath.Join(out, folderFile), "-C", c.Dir, "--owner=0", "--group=0", "--numeric-owner",
		"--exclude=./logs", "--exclude=./config", "--exclude=./home", "--exclude=kubeconfig", "."))
}

func populate(t *testing.T, c *testcluster.Cluster, p *testcluster.Project) {
	p.OC("new-project", project)
	add := testcluster.Command{Program: testcluster.Binary("slipway"), Args: []string{"user", "add", user, "--password-stdin", "--data-dir", c.Dir}, Stdin: password}
	_, err := add.Run(t.Context())
	must(t, err)
	p.OC("policy", "add-role-to-user", "edit", user)
	for target, labels := range map[string]map[string]string{
		project + "/app:latest":     nil,
		"openshift/kept-apb:latest": apb.Labels([]byte("{version: 1.0, name: kept-apb, bindable: true, plans: [{name: dev}]}")),
	} {
		image, err := imagefile.Build("amd64", v1.Config{Labels: labels}, map[string]imagefile.File{"name": {Content: []byte(target)}})
		must(t, err)
		c.PushImage(t, target, image)
	}
	p.OCWithInput(manifests, "create", "-f", "-")
	p.OC("rollout", "status", "dc/web")
	p.OC("set", "env", "dc/web", "REVISION=2")
	p.OC("rollout", "status", "dc/web")
	playBundle(t, c)
	p.OC("wait", "--for=condition=Ready", "--timeout=2m", "servicebinding/db", "templateinstance/note")

	p.OC("patch", "images.config.openshift.io/cluster", "--type=merge", "-p", `{"spec": {"allowedRegistriesForImport": [{"domainName": "registry.example"}]}}`)
	p.OC("patch", "apiservers.config.openshift.io/cluster", "--type=merge", "-p", `{"spec": {"tlsSecurityProfile": {"type": "Modern", "modern": {}}}}`)
	testcluster.Eventually(t, func() error {
		state, err := p.TryOC("get", "kubeapiservers/cluster", "-o", "jsonpath={.status.latestAvailableRevision} {.status.nodeStatuses[0].currentRevision}")
		if latest, current, _ := strings.Cut(state, " "); err == nil && (latest != current || latest == "1") {
			return fmt.Errorf("the latest and current revisions are %s", state)
		}
		return err
	})
}

// playBundle does what the bundle's pod would, on a cluster that had a node.
func playBundle(t *testing.T, c *testcluster.Cluster) {
	var pods corev1.PodList
	testcluster.Eventually(t, func() error {
		if err := c.Client.List(t.Context(), &pods); err != nil || len(pods.Items) == 0 {
			return errors.Join(err, errors.New("the bundle has no pod"))
		}
		return nil
	})
	pod := &pods.Items[0]
	must(t, c.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		StringData: map[string]string{"fields": fmt.Sprintf(`{"password": %q}`, password)},
	}))
	pod.Status.Phase = corev1.PodSucceeded
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}},
	}}
	must(t, c.Client.Status().Update(t.Context(), pod))
}

// lasting returns the recorded objects, without the fields that may change by themselves.
func lasting(t *testing.T, p *testcluster.Project) []byte {
	objects := map[string]any{}
	for name, fields := range recorded {
		var obj unstructured.Unstructured
		must(t, obj.UnmarshalJSON([]byte(p.OC("get", name, "-o", "json"))))
		obj.SetResourceVersion("")
		before, after := obj.Object["status"], map[string]any{}
		for _, field := range fields {
			if after[field] = before.(map[string]any)[field]; after[field] == nil {
				t.Fatalf("%s has no status.%s", name, field)
			}
		}
		obj.Object["status"], objects[name] = after, obj.Object
	}
	content, err := json.MarshalIndent(objects, "", " ")
	must(t, err)
	return append(content, '\n')
}
