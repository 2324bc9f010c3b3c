package images_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/test/testcluster"
)

func triggered(kind, name string, paused bool) string {
	const pod = `"template": {"metadata": {"labels": {"a": "b"}}, "spec": {%s "containers": [{"name": "c", "image": " "}]}}`
	group, path, spec := "apps/v1", "spec", `"selector": {"matchLabels": {"a": "b"}}, `+fmt.Sprintf(pod, "")
	if kind == "CronJob" {
		group, path = "batch/v1", "spec.jobTemplate.spec"
		spec = `"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": {` + fmt.Sprintf(pod, `"restartPolicy": "Never",`) + `}}`
	}
	trigger := fmt.Sprintf(`[{"from": {"kind": "ImageStreamTag", "name": "web:latest"}, "fieldPath": "%s.template.spec.containers[0].image", "paused": %t}]`, path, paused)
	return fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "annotations": {"image.openshift.io/triggers": %q}}, "spec": {%s}}`,
		group, kind, name, trigger, spec)
}

func TestTriggersFollowPushesAndSurviveApply(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	first := c.PushImage(t, p.Name+"/web:latest", newImage("amd64"))
	manifests := triggered("Deployment", "paused", false)
	p.OCWithInput(manifests, "apply", "-f", "-")
	manifests = triggered("Deployment", "paused", true)
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "CronJob"} {
		manifests += triggered(kind, "web", false)
	}
	p.OCWithInput(manifests, "apply", "-f", "-")

	second := c.PushImage(t, p.Name+"/web:latest", newImage("amd64"))
	all := []string{"get", "deployment/web", "sts/web", "ds/web", "cronjob/web", "-o"}
	shows(t, p, strings.TrimSpace(strings.Repeat(imagestream.Registry+"/"+p.Name+"/web@"+second+" ", 4)), append(all, "jsonpath={..image}")...)
	before := p.OC(append(all, "jsonpath={..generation} {..image}")...)
	p.OCWithInput(manifests, "apply", "-f", "-")
	if after := p.OC(append(all, "jsonpath={..generation} {..image}")...); after != before {
		t.Errorf("applying blank images again changed\n%s\nto\n%s", before, after)
	}
	contains(t, p.OC("get", "deployment/paused", "-o", "jsonpath={..image}"), first)
}

func TestLocalNames(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	id := c.PushImage(t, p.Name+"/web:1", newImage("amd64"))
	if image := p.OC("run", "before", "--image=web:1", "-o", "jsonpath={..image}"); image != "web:1" {
		t.Errorf("a stream that is not local gave %s", image)
	}
	p.OC("set", "image-lookup", "web")
	contains(t, p.OC("run", "after", "--image=web:1", "-o", "jsonpath={.spec}"), "/web@"+id, "default-registry-pull")
	contains(t, p.OC("create", "deployment", "web", "--image=web:1", "-o", "jsonpath={..image}"), "/web@"+id)
}

func TestALocalNameNeverLeadsToAPublicImage(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	id := c.PushImage(t, p.Name+"/web:1", newImage("amd64"))
	p.OC("set", "image-lookup", "web")
	repository := imagestream.Registry + "/" + p.Name + "/web"

	manifest := func(kind, image string) string {
		version, spec, policy := "apps/v1", `"replicas": 0, "selector": {"matchLabels": {"a": "b"}}`, "Always"
		switch kind {
		case "Job":
			version, spec, policy = "batch/v1", `"suspend": true`, "Never"
		case "ReplicationController":
			version, spec = "v1", `"replicas": 0`
		}
		return fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"name": "web"}, "spec": {%s, "template": {"metadata": {"labels": {"a": "b"}},
			"spec": {"restartPolicy": %q, "containers": [{"name": "c", "image": %q}]}}}}`, version, kind, spec, policy, image)
	}
	for _, c := range []struct{ kind, image, want string }{
		{"Job", "web:1", repository + "@" + id},
		{"ReplicationController", "web", repository + ":latest"},
		{"ReplicaSet", "web:later", repository + ":later"},
		{"StatefulSet", "web@" + id, repository + "@" + id},
	} {
		if got := p.OCWithInput(manifest(c.kind, c.image), "apply", "-f", "-", "-o", "jsonpath={.spec.template.spec.containers[0].image}"); got != c.want {
			t.Errorf("%s in a %s became %s, want %s", c.image, c.kind, got, c.want)
		}
	}

	c.PushImage(t, p.Name+"/web:1", newImage("amd64"))
	contains(t, p.OCWithInput(manifest("Job", "web:1"), "apply", "-f", "-", "-o", "jsonpath={.spec.template}"), id)

	p.OC("run", "pod", "--image=example.com/other")
	contains(t, p.OC("set", "image", "pod/pod", "pod=web:later", "-o", "jsonpath={.spec}"), repository+":later")
}

func TestAPausedTriggerKeepsItsImageFromThePlaceholder(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	id := c.PushImage(t, p.Name+"/web:latest", newImage("amd64"))
	for _, paused := range []bool{false, true, true} {
		manifest := strings.Replace(triggered("Deployment", "web", paused), `"image": " "`, `"image": "placeholder"`, 1)
		contains(t, p.OCWithInput(manifest, "apply", "--server-side", "-f", "-", "-o", "jsonpath={.spec.template}"), id)
	}
	contains(t, p.OC("set", "image", "deployment/web", "c=example.com/own:1", "-o", "jsonpath={.spec.template}"), "example.com/own:1")
}

func TestAStoredOwnerOfAnImageLetsGo(t *testing.T) {
	t.Parallel()
	p := cluster(t).Project(t)
	apply := p.Command("oc", "apply", "--server-side", "-f", "-")
	apply.Stdin = triggered("Deployment", "web", true)
	must(apply.Run(t.Context()))
	p.OC("set", "image", "deployment/web", "c=example.com/web:1", "--field-manager=slipway")

	testcluster.Eventually(t, func() error {
		_, err := apply.Run(t.Context())
		return err
	})
	contains(t, p.OC("get", "deployment/web", "-o", "jsonpath={.spec.template}"), "example.com/web:1")
}
