package images_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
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
