package export

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/openshift/library-go/pkg/image/trigger"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// unresolved stands in for an image of this cluster's registry, until a trigger of the next has filled one in.
const unresolved = " "

func (c cleaner) imageStream(obj *unstructured.Unstructured, spec fields) {
	var pushed []string
	for _, history := range manifest.Maps(obj.Object, "status", "tags") {
		imported := slices.ContainsFunc(manifest.Maps(spec, "tags"), func(tag fields) bool {
			return tag["name"] == history["tag"] && tag["from"] != nil && manifest.Field(tag, "from", "kind") != "ImageStreamImage"
		})
		if !imported {
			pushed = append(pushed, fmt.Sprint(history["tag"]))
		}
	}
	if len(pushed) > 0 {
		c.warn("the image stream %q is exported without the images of %s; build them again, or copy them with `oc image mirror`", obj.GetName(), strings.Join(pushed, ", "))
	}

	for _, tag := range manifest.Maps(spec, "tags") {
		delete(tag, "generation")
		c.dropOwnNamespace(manifest.Map(tag, "from"))
		if manifest.Field(tag, "from", "kind") == "ImageStreamImage" {
			delete(tag, "from")
		}
	}
}

func (c cleaner) buildConfig(obj *unstructured.Unstructured, spec fields) {
	c.dropOwnNamespace(manifest.Map(spec, "output", "to"))
	for _, strategy := range []string{"sourceStrategy", "dockerStrategy", "customStrategy"} {
		c.dropOwnNamespace(manifest.Map(spec, "strategy", strategy, "from"))
	}
	for _, image := range manifest.Maps(spec, "source", "images") {
		c.dropOwnNamespace(manifest.Map(image, "from"))
	}

	removeItems(spec, "triggers", func(t fields) bool {
		delete(manifest.Map(t, "imageChange"), "lastTriggeredImageID")
		c.dropOwnNamespace(manifest.Map(t, "imageChange", "from"))

		for _, webhook := range []string{"github", "gitlab", "bitbucket", "generic"} {
			if !c.secrets && manifest.Field(t, webhook, "secret") != nil {
				c.warn("the build config %q is exported without its %s webhook, whose secret is in it; --include-secrets keeps it", obj.GetName(), webhook)
				return true
			}
		}
		return false
	})
}

func (c cleaner) deploymentConfig(spec fields) {
	for _, t := range manifest.Maps(spec, "triggers") {
		params := manifest.Map(t, "imageChangeParams")
		delete(params, "lastTriggeredImage")
		c.dropOwnNamespace(manifest.Map(params, "from"))

		names, _ := params["containerNames"].([]any)
		for _, container := range containers(manifest.Map(spec, "template", "spec")) {
			if slices.Contains(names, container["name"]) {
				container["image"] = unresolved
			}
		}
	}
}

func (c cleaner) triggeredWorkload(obj *unstructured.Unstructured) {
	annotations := manifest.Map(obj.Object, "metadata", "annotations")
	text, _ := annotations[trigger.TriggerAnnotationKey].(string)
	var triggers []trigger.ObjectFieldTrigger
	if json.Unmarshal([]byte(text), &triggers) != nil {
		return
	}

	pod := manifest.Map(obj.Object, "spec", "template", "spec")
	if obj.GetKind() == "CronJob" {
		pod = manifest.Map(obj.Object, "spec", "jobTemplate", "spec", "template", "spec")
	}
	for i, t := range triggers {
		if t.From.Namespace == c.project {
			triggers[i].From.Namespace = ""
		}
		for _, list := range []string{"containers", "initContainers"} {
			for n, container := range manifest.Maps(pod, list) {
				byName, byIndex := fmt.Sprintf(`.%s[?(@.name=="%s")]`, list, container["name"]), fmt.Sprintf(".%s[%d]", list, n)
				if !t.Paused && (strings.Contains(t.FieldPath, byName) || strings.Contains(t.FieldPath, byIndex)) {
					container["image"] = unresolved
				}
			}
		}
	}

	rewritten, _ := json.Marshal(triggers) // It was just read from JSON.
	annotations[trigger.TriggerAnnotationKey] = string(rewritten)
}
