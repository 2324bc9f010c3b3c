package migration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/openshift/library-go/pkg/apps/appsutil"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

const strategyPath = "spec.strategy"

var hookAdvice = map[string]string{
	"pre":  "run it as an init container if it can run again harmlessly, or else as a Job before each rollout",
	"mid":  "run it as an init container; with the Recreate strategy the old pods are gone by then",
	"post": "run it as a Job after `oc rollout status`, or as a Helm post-upgrade hook",
}

func (c *conversion) strategy() {
	strategy, _ := take(c.from, "strategy").(map[string]any)
	kind := cmp.Or[any](take(strategy, "type"), "Rolling")
	rolling, _ := take(strategy, "rollingParams").(map[string]any)
	recreate, _ := take(strategy, "recreateParams").(map[string]any)

	// Only the parameters of the chosen strategy ever counted.
	switch kind {
	case "Rolling":
		c.to["strategy"] = map[string]any{"type": "RollingUpdate", "rollingUpdate": bounds(rolling)}
		c.parameters(strategyPath+".rollingParams", rolling)
	case "Recreate":
		c.to["strategy"] = map[string]any{"type": "Recreate"}
		c.parameters(strategyPath+".recreateParams", recreate)
	default:
		c.to["strategy"] = map[string]any{"type": "Recreate"}
		c.differ(fmt.Sprintf("%s.type %v", strategyPath, kind), "Recreate is used, which never runs two versions at once; choose RollingUpdate if they may overlap")
	}

	if !empty(take(strategy, "customParams")) {
		c.differ(strategyPath+".customParams", "run its steps from a pipeline, or use a controller such as Argo Rollouts")
	}
	if deadline := take(strategy, "activeDeadlineSeconds"); deadline != nil && deadline != appsutil.MaxDeploymentDurationSeconds {
		c.differSlightly(strategyPath+".activeDeadlineSeconds", "only a rollout that stops making progress fails; bound the whole with `oc rollout status --timeout`")
	}
	for _, name := range []string{"resources", "labels", "annotations"} {
		if !empty(take(strategy, name)) {
			c.differSlightly(strategyPath+"."+name, "it is for deployer and hook pods, and there will be none")
		}
	}
	c.leftOver(strategyPath, strategy)
}

// bounds writes out both bounds, since a config fills in a missing one differently: with 0, unless the other is missing or 0 too.
func bounds(rolling map[string]any) map[string]any {
	surge, unavailable := take(rolling, "maxSurge"), take(rolling, "maxUnavailable")
	beside := func(other any) any {
		if other == nil || other == int64(0) || other == "0%" {
			return "25%"
		}
		return int64(0)
	}
	return map[string]any{"maxSurge": cmp.Or(surge, beside(unavailable)), "maxUnavailable": cmp.Or(unavailable, beside(surge))}
}

func (c *conversion) parameters(path string, params map[string]any) {
	deadline := cmp.Or[any](take(params, "timeoutSeconds"), appsutil.DefaultRollingTimeoutSeconds)
	seconds, known := deadline.(int64)
	if minReady, _ := c.to["minReadySeconds"].(int64); known && seconds <= minReady {
		deadline = minReady + seconds // A Deployment's deadline must outlast that wait.
	}
	c.to["progressDeadlineSeconds"] = deadline

	for _, name := range []string{"pre", "mid", "post"} {
		hook, _ := take(params, name).(map[string]any)
		if !empty(hook["tagImages"]) {
			c.differ(path+"."+name+".tagImages", "run `oc tag` from your pipeline once `oc rollout status` succeeds")
		}
		if command := manifest.Field(hook, "execNewPod", "command"); hook["execNewPod"] != nil {
			c.differ(fmt.Sprintf("%s.%s, the hook %q,", path, name, command), hookAdvice[name])
		}
	}
	for _, name := range []string{"intervalSeconds", "updatePeriodSeconds"} {
		if pause := take(params, name); pause != nil && pause != int64(1) {
			c.differSlightly(path+"."+name, "set spec.minReadySeconds to slow a rollout down")
		}
	}
	c.leftOver(path, params)
}

// leftOver names the fields that no rule took, so that none is dropped unseen.
func (c *conversion) leftOver(path string, fields map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !empty(fields[name]) {
			c.differ(path+"."+name, "it is no field of a deployment config either; check its spelling and indentation")
		}
	}
}

func empty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil
}
