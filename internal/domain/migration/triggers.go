package migration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/openshift/library-go/pkg/image/trigger"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

func (c *conversion) triggers() error {
	onConfigChange := c.from["triggers"] == nil
	var converted []trigger.ObjectFieldTrigger
	for i, policy := range manifest.Maps(c.from, "triggers") {
		path := fmt.Sprintf("spec.triggers[%d]", i)
		switch policy["type"] {
		case "ConfigChange":
			onConfigChange = true
		case "ImageChange":
			converted = append(converted, c.imageTriggers(path, manifest.Map(policy, "imageChangeParams"))...)
		default:
			c.differ(path, fmt.Sprintf("its type %v is not known", policy["type"]))
		}
	}
	delete(c.from, "triggers")

	if !onConfigChange {
		c.differSlightly("Having no ConfigChange trigger", "every change to the pod template rolls out; `oc rollout pause` holds changes back")
	}
	if len(converted) == 0 {
		return nil
	}

	text, err := json.Marshal(converted)
	if err != nil {
		return err
	}
	return unstructured.SetNestedField(c.deployment.Object, string(text), "metadata", "annotations", trigger.TriggerAnnotationKey)
}

// imageTriggers returns one trigger for each container that a config's trigger names.
func (c *conversion) imageTriggers(path string, params map[string]any) (triggers []trigger.ObjectFieldTrigger) {
	from := trigger.ObjectReference{Kind: "ImageStreamTag"}
	from.Name, _ = manifest.Field(params, "from", "name").(string)
	from.Namespace, _ = manifest.Field(params, "from", "namespace").(string)
	if !strings.ContainsAny(from.Name, ":@$") {
		from.Name += ":latest"
	}

	automatic, fixed := cmp.Or[any](params["automatic"], false).(bool)
	if !fixed {
		automatic = true
		c.differ(path+".imageChangeParams.automatic", "a parameter cannot pause the trigger, so it is automatic; use `oc set triggers --manual`")
	}

	names, _ := params["containerNames"].([]any)
	for _, name := range names {
		list, container := c.container(name)
		if container == nil {
			c.differ(path, fmt.Sprintf("it names the container %q, which the pod template does not have", name))
			continue
		}

		if image, _ := container["image"].(string); strings.TrimSpace(image) == "" {
			container["image"] = " " // A Deployment must have one, and makes no pod from this.
			if !automatic {
				c.differ(path, fmt.Sprintf("a paused trigger never fills in the image of %q; set one, or use `oc set triggers --auto`", name))
			}
		}
		triggers = append(triggers, trigger.ObjectFieldTrigger{
			From: from, Paused: !automatic, FieldPath: fmt.Sprintf(`spec.template.spec.%s[?(@.name=="%v")].image`, list, name),
		})
	}
	return triggers
}

func (c *conversion) container(name any) (list string, container map[string]any) {
	for _, list := range []string{"containers", "initContainers"} {
		for _, container := range manifest.Maps(c.to, "template", "spec", list) {
			if container["name"] == fmt.Sprint(name) {
				return list, container
			}
		}
	}
	return "", nil
}
