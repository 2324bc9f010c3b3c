package e2e

import (
	"strings"
	"testing"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func shellHook(policy appsv1.LifecycleHookFailurePolicy, script string) *appsv1.LifecycleHook {
	return &appsv1.LifecycleHook{FailurePolicy: policy, ExecNewPod: &appsv1.ExecNewPodHook{
		Command: []string{"sh", "-c", script},
		Env:     []corev1.EnvVar{{Name: "TASK", Value: "migrate"}},
		Volumes: []string{"scratch"},
	}}
}

func TestDeploymentConfigHooksRunInOrderAndTellTheirStory(t *testing.T) {
	w := newWebConfig(t)
	w.container.Env = []corev1.EnvVar{{Name: "COLOR", Value: "blue"}}
	w.container.VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
	w.dc.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "scratch"}}
	w.apply()
	w.OC("rollout", "status", "dc/web")
	w.comesToShow("logs dc/web", "hello")

	w.container.Env[0].Value = "green"
	w.dc.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.DeploymentStrategyTypeRecreate, RecreateParams: &appsv1.RecreateDeploymentStrategyParams{
		Pre:  shellHook("retry", "[ -e /scratch/tried ] || { touch /scratch/tried; exit 1; }; echo $TASK $COLOR for $OPENSHIFT_DEPLOYMENT_NAME"),
		Mid:  shellHook("ignore", "printf 'no luck'; exit 4"),
		Post: shellHook("abort", "echo smoke test failed; exit 5"),
	}}
	w.apply()
	story := []string{
		"--> Running the pre hook", "migrate green for web-2\n", "--> The pre hook succeeded",
		"--> Running the mid hook", "no luck\n", "--> The mid hook failed, which is ignored: exit code 4",
		"--> 1 of 1 new pods are available", "smoke test failed\n", "--> Failed: the post hook failed: exit code 5",
	}
	for _, command := range []string{"logs -f dc/web", "logs dc/web"} {
		if err := showsInOrder(w.OC(strings.Fields(command)...), story...); err != nil {
			t.Errorf("oc %s: %v", command, err)
		}
	}
	w.comesToShow("rsh dc/web env", "COLOR=blue")
	w.comesToShow("logs --previous dc/web", "hello")
}

func TestDeploymentConfigCustomStrategyRunsTheUsersDeployer(t *testing.T) {
	w := newWebConfig(t)
	w.dc.Spec.Test = true
	w.dc.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.DeploymentStrategyTypeCustom, CustomParams: &appsv1.CustomDeploymentStrategyParams{
		Image:       w.container.Image,
		Command:     []string{"sh", "-c", "test -s $BEARER_TOKEN_FILE && echo $VERB $OPENSHIFT_DEPLOYMENT_NAME"},
		Environment: []corev1.EnvVar{{Name: "VERB", Value: "deploying"}},
	}}
	w.apply()
	w.OC("rollout", "status", "dc/web")
	w.comesToShow("get pod/web-1-deploy -o jsonpath={.spec.serviceAccountName}:{.status.phase}", "deployer:Succeeded")
	w.comesToShow("auth can-i update rc --subresource=scale --as=system:serviceaccount:"+w.Name+":deployer", "yes")
	// A test config has no pods left whose log could be shown instead.
	w.comesToShow("logs dc/web", "deploying web-1\n", "--> 1 of 1 new pods are available", "--> Success")
}
