package faults

import (
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/apps"
)

func web(replicas int, hook, container string) string {
	return fmt.Sprintf(`
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: %d
  selector: {app: web}
  strategy:
    type: Rolling
    rollingParams: {updatePeriodSeconds: 1, %s}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, %s}]}
`, replicas, hook, container)
}

func rolloutsWithHook(*run) script {
	return rollouts(`pre: {failurePolicy: Abort, execNewPod: {containerName: web, command: [migrate]}}`)
}

// plainRollouts take a shorter way, on which no pod is read.
func plainRollouts(*run) script { return rollouts("") }

// rollouts rolls out a config, and then another version of it.
func rollouts(hook string) script {
	a, b := web(1, hook, `image: "web:1", env: [{name: DEBUG, value: "1"}]`), web(2, hook, `image: "web:2"`)
	const rolledOut = "conditions: Available=True MinimumReplicasAvailable Progressing=True NewReplicationControllerAvailable"
	complete := []string{"RolloutComplete"}
	return script{
		a: step{name: "a", apply: a, tells: complete, settled: []string{
			rolledOut, "config: current, with pods [1 1 1 1 0]", "latest revision: Complete, with pods [1 1 1 1]", "pod: web:1, with 1 variables",
		}},
		b: step{name: "b", apply: b, tells: complete, settled: []string{
			rolledOut, "config: current, with pods [2 2 2 2 0]", "latest revision: Complete, with pods [2 2 2 2]",
			"pod: web:2, with 0 variables", "pod: web:2, with 0 variables",
		}},
		remove:   step{name: "remove", delete: a},
		children: []child{{corev1.SchemeGroupVersion.WithKind("ReplicationController"), "web-2"}},
		start: func(p *process) error {
			return apps.AddController(p.ctx, p.manager, p.events.For("deploymentconfig-controller"))
		},
		tend:     runPods,
		describe: describeRollouts,
	}
}

func isHook(pod *corev1.Pod) bool { return pod.Labels[appsv1.DeployerPodForDeploymentLabel] != "" }

// runPods plays the scheduler and the kubelet. A write that fails is tried again on the next call.
func runPods(v *view) {
	for _, pod := range list(v, &corev1.PodList{}).Items {
		if pod.Status.Phase != corev1.PodPending || len(pod.Spec.SchedulingGates) > 0 {
			continue
		}
		if pod.Status.Phase = corev1.PodSucceeded; !isHook(&pod) {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
		}
		if v.Client.Status().Update(v.ctx, &pod) == nil && isHook(&pod) {
			v.created("runs of the hook")
		}
	}
}

func describeRollouts(v *view) {
	latest := ""
	for _, dc := range list(v, &appsv1.DeploymentConfigList{}).Items {
		st, age, conditions := dc.Status, "current", "conditions:"
		if st.ObservedGeneration != dc.Generation {
			age = "outdated"
		}
		for _, c := range st.Conditions {
			conditions += fmt.Sprintf(" %s=%s %s", c.Type, c.Status, c.Reason)
		}
		v.say("%s", conditions)
		v.say("config: %s, with pods %v", age, []int32{st.Replicas, st.UpdatedReplicas, st.ReadyReplicas, st.AvailableReplicas, st.UnavailableReplicas})
		latest = appsutil.LatestDeploymentNameForConfig(&dc)
	}
	for _, rc := range list(v, &corev1.ReplicationControllerList{}).Items {
		pods := [4]int32{*rc.Spec.Replicas, rc.Status.Replicas, rc.Status.ReadyReplicas, rc.Status.AvailableReplicas}
		switch {
		case rc.Name == latest:
			v.say("latest revision: %s, with pods %v", appsutil.DeploymentStatusFor(&rc), pods)
		case latest == "" || pods != [4]int32{} || !appsutil.IsTerminatedDeployment(&rc):
			v.say("revision %s: %s, with pods %v", rc.Name, appsutil.DeploymentStatusFor(&rc), pods)
		}
	}
	for _, pod := range list(v, &corev1.PodList{}).Items {
		if c := pod.Spec.Containers[0]; !isHook(&pod) {
			v.say("pod: %s, with %d variables", c.Image, len(c.Env))
		} else if latest == "" || pod.Status.Phase != corev1.PodSucceeded {
			v.say("hook %s: %s", pod.Name, pod.Status.Phase)
		}
	}
}
