package deployconfig

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/kubectl/pkg/describe"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

const none = "<none>"

// Describe is behind `describe dc`.
func (c *configs) Describe(namespace, name string, settings describe.DescriberSettings) (string, error) {
	ctx := context.Background()
	dc, history, err := c.load(ctx, namespace, name)
	if err != nil {
		return "", err
	}
	return aligned(func(w describe.PrefixWriter) {
		w.Write(0, "Name:\t%s\nNamespace:\t%s\nCreated:\t%s\n", dc.Name, dc.Namespace, dc.CreationTimestamp.Format(time.RFC1123Z))
		describeMap(w, "Labels", dc.Labels)
		describeMap(w, "Annotations", dc.Annotations)
		w.Write(0, "Selector:\t%s\n", labels.FormatLabels(dc.Spec.Selector))
		w.Write(0, "Latest Version:\t%d\n", dc.Status.LatestVersion)
		w.Write(0, "Replicas:\t%d desired | %d updated | %d total | %d available\n",
			dc.Spec.Replicas, dc.Status.UpdatedReplicas, dc.Status.Replicas, dc.Status.AvailableReplicas)
		c.describeAutoscalers(ctx, w, dc)
		if dc.Spec.Paused {
			w.Write(0, "Paused:\tyes\n")
		}
		if dc.Spec.Test {
			w.Write(0, "Test:\tscaled to 0 after each rollout\n")
		}
		w.Write(0, "Triggers:\t%s\n", triggers(dc))
		w.Write(0, "MinReadySeconds:\t%d\n", dc.Spec.MinReadySeconds)
		describeStrategy(w, dc.Spec.Strategy)
		describe.DescribePodTemplate(dc.Spec.Template, w)
		describeProgress(w, dc, history)
		if !settings.ShowEvents {
			return
		}
		// As in kubectl, whoever may not read events gets the rest.
		if events, err := c.kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(dc.UID)}); err == nil {
			describe.DescribeEvents(events, w)
		}
	}), nil
}

func describeMap(w describe.PrefixWriter, title string, values map[string]string) {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key != corev1.LastAppliedConfigAnnotation {
			lines = append(lines, key+"="+strings.Join(strings.Fields(values[key]), " "))
		}
	}
	w.Write(0, "%s:\t%s\n", title, cmp.Or(strings.Join(lines, "\n\t"), none))
}

func (c *configs) describeAutoscalers(ctx context.Context, w describe.PrefixWriter, dc *appsv1.DeploymentConfig) {
	list, err := c.kube.AutoscalingV1().HorizontalPodAutoscalers(dc.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return // The description is of use without them.
	}
	for _, scaler := range list.Items {
		if target := scaler.Spec.ScaleTargetRef; target.Kind == rollout.Kind.Kind && target.Name == dc.Name {
			w.Write(0, "Autoscaler:\t%s, between %d and %d replicas\n", scaler.Name, ptr.Deref(scaler.Spec.MinReplicas, 1), scaler.Spec.MaxReplicas)
		}
	}
}

func triggers(dc *appsv1.DeploymentConfig) string {
	var all []string
	for _, trigger := range dc.Spec.Triggers {
		text := string(trigger.Type)
		if image := trigger.ImageChangeParams; image != nil {
			text += fmt.Sprintf("(%s, automatic=%t)", image.From.Name, image.Automatic)
		}
		all = append(all, text)
	}
	return cmp.Or(strings.Join(all, ", "), none)
}

func describeStrategy(w describe.PrefixWriter, strategy appsv1.DeploymentStrategy) {
	w.Write(0, "Strategy:\t%s\n", strategy.Type)
	switch rolling, recreate, custom := strategy.RollingParams, strategy.RecreateParams, strategy.CustomParams; {
	case strategy.Type == appsv1.DeploymentStrategyTypeRolling && rolling != nil:
		w.Write(1, "Limits:\t%s max unavailable, %s max surge\n", rolling.MaxUnavailable, rolling.MaxSurge)
		describeHook(w, "Pre", rolling.Pre)
		describeHook(w, "Post", rolling.Post)
	case strategy.Type == appsv1.DeploymentStrategyTypeRecreate && recreate != nil:
		describeHook(w, "Pre", recreate.Pre)
		describeHook(w, "Mid", recreate.Mid)
		describeHook(w, "Post", recreate.Post)
	case custom != nil:
		w.Write(1, "Image:\t%s\n", custom.Image)
		w.Write(1, "Command:\t%q\n", custom.Command)
	}
}

func describeHook(w describe.PrefixWriter, name string, hook *appsv1.LifecycleHook) {
	if hook == nil {
		return
	}
	if pod := hook.ExecNewPod; pod != nil {
		w.Write(1, "%s Hook:\truns %q like container %s; on failure: %s\n", name, pod.Command, pod.ContainerName, hook.FailurePolicy)
	}
	for _, tag := range hook.TagImages {
		w.Write(1, "%s Hook:\ttags the image of container %s as %s; on failure: %s\n", name, tag.ContainerName, tag.To.Name, hook.FailurePolicy)
	}
}

func describeProgress(w describe.PrefixWriter, dc *appsv1.DeploymentConfig, history []*rollout.Revision) {
	if len(dc.Status.Conditions) > 0 {
		w.Write(0, "Conditions:\n  Type\tStatus\tMessage\n  ----\t------\t-------\n")
	}
	for _, condition := range dc.Status.Conditions {
		w.Write(1, "%s\t%s\t%s\n", condition.Type, condition.Status, condition.Message)
	}
	if len(history) > 0 {
		w.Write(0, "Revisions:\n  Name\tStatus\tReady\tAge\tCause\n  ----\t------\t-----\t---\t-----\n")
	}
	for _, r := range slices.Backward(history) {
		w.Write(1, "%s\t%s\t%d/%d\t%s\t%s\n", r.Name, r.Phase(), r.Status.ReadyReplicas, ptr.Deref(r.Spec.Replicas, 1),
			duration.HumanDuration(time.Since(r.CreationTimestamp.Time)), cause(r))
	}
}
