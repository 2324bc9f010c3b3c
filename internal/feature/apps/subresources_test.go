package apps_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/testcluster"
)

// refuses runs an oc command that must fail with the given words.
func (a *app) refuses(command, want string) {
	a.t.Helper()
	if _, err := a.TryOC(strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), want) {
		a.t.Errorf("oc %s gave %v, want an error with %q", command, err, want)
	}
}

func TestUndoRollbackAndLatest(t *testing.T) {
	a := twoRevisions(t)
	a.OC("rollout", "undo", "dc/web")
	a.reaches("web-1:Complete:0 web-2:Complete:0 web-3:Complete:2", rolledOut)
	if env := a.config().Spec.Template.Spec.Containers[0].Env; len(env) > 0 {
		t.Errorf("undo kept %v", env)
	}
	a.refuses("rollout undo dc/web --to-revision=9", "it has no revision 9; its history holds 1, 2, 3")
	a.shows("rollback web-2", "deployment #4 rolled back to web-2")
	a.reaches("web-1:Complete:0 web-2:Complete:0 web-3:Complete:0 web-4:Complete:2", rolledOut)
	a.shows("set env dc/web --list", "COLOR=blue")

	a.OC("patch", "dc/web", "-p", `{"spec":{"revisionHistoryLimit":1}}`)
	a.OC("rollout", "latest", "dc/web")
	a.shows("rollout status dc/web", `"web-5" `+rolledOut)
	a.reaches("web-4:Complete:0 web-5:Complete:2", rolledOut)
	a.shows("rollout history dc/web", "5 Complete manual change")
}

func TestCancelRetryAndTheStoryOfAFailure(t *testing.T) {
	a := newApp(t)
	a.send(web(), "create")
	a.reaches("web-1:Complete:2", rolledOut)
	a.refuses("rollout undo dc/web", "no earlier revision")
	a.OC("set", "image", "dc/web", "web="+brokenImage)
	a.reaches("web-1:Complete:2 web-2:Running:1", "is progressing")
	a.shows("logs dc/web", "--> Rolling out web-2 with the Rolling strategy (config change) --> Scaling web-2 up to 1")
	a.OC("rollout", "cancel", "dc/web")
	a.shows("logs -f dc/web", "--> Cancelled: cancelled by the user")
	a.reaches("web-1:Complete:2 web-2:Failed:0", "was cancelled")
	if got := a.OC("logs", "dc/web", "--tail=1", "--limit-bytes=13"); got != "--> Cancelled" {
		t.Errorf("the log's cut end is %q", got)
	}
	a.refuses("logs dc/web --version=7", "its history holds 1, 2")

	a.OC("rollout", "retry", "dc/web")
	a.reaches("web-1:Complete:2 web-2:Running:1", "is progressing")
	a.OC("set", "image", "dc/web", "web=web:3")
	a.reaches("web-1:Complete:0 web-2:Failed:0 web-3:Complete:2", rolledOut)
	a.OC("rollout", "undo", "dc/web") // It passes over the revision that failed.
	a.shows("get dc -o wide", "web:1")
}

func TestPauseGathersChangesIntoOneRollout(t *testing.T) {
	a := newApp(t)
	dc := web()
	dc.Spec.Strategy.RollingParams = &appsv1.RollingDeploymentStrategyParams{Pre: &appsv1.LifecycleHook{
		FailurePolicy: "Abort", ExecNewPod: &appsv1.ExecNewPodHook{Command: []string{"migrate"}},
	}}
	dc.Spec.Paused = true
	a.send(dc, "create")
	for _, command := range []string{
		"set deployment-hook dc/web --pre --remove",
		"set probe dc/web --readiness --get-url=http://:8080/ready",
		"set resources dc/web --limits=memory=64Mi",
		"set volume dc/web --add --name=data --mount-path=/data",
		"set serviceaccount dc/web builder",
	} {
		a.OC(strings.Fields(command)...)
	}
	edit := a.Command("oc", "edit", "dc/web")
	edit.Env = append(edit.Env, "KUBE_EDITOR=sed -i s/web:1/web:2/")
	_, err := edit.Run(t.Context())
	a.must(err)
	a.refuses("rollout status dc/web", "is paused")
	a.OC("rollout", "resume", "dc/web")
	a.reaches("web-1:Complete:2", rolledOut)
	a.shows("describe rc/web-1", "Service Account: builder", "Image: web:2", "memory: 64Mi", "/ready", "/data from data")
	a.shows("status", "dc/web deploys docker.io/library/web:2", "deployment #1 deployed")

	a.OC("set", "triggers", "dc/web", "--manual")
	a.OC("rollout", "pause", "dc/web")
	a.reaches("web-1:Complete:2", rolledOut)
	a.shows("get dc/web -o jsonpath={.spec.paused}{.spec.triggers}", "true[]")
}

func TestMinReadySecondsHoldsBackSuccess(t *testing.T) {
	a := newApp(t)
	dc := web()
	dc.Spec.MinReadySeconds, dc.Spec.Strategy.RollingParams = 5000, &appsv1.RollingDeploymentStrategyParams{TimeoutSeconds: ptr.To[int64](6000)}
	a.send(dc, "create")
	a.OC("wait", "dc/web", "--for=jsonpath={.status.readyReplicas}=2", "--timeout=3m")
	a.reaches("web-1:Running:2", "does not have minimum availability")
}

func TestAnAutoscalerDrivesTheConfig(t *testing.T) {
	a := newApp(t)
	a.send(web(), "create")
	a.OC("autoscale", "dc/web", "--min=3", "--max=5") // The minimum holds even without metrics.
	a.reaches("web-1:Complete:3", rolledOut)
}

func TestAHookGetsNoMoreThanItsAuthorCould(t *testing.T) {
	a := newApp(t)
	dc := web()
	dc.Spec.Template.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: ptr.To(true)}
	dc.Spec.Strategy.RollingParams = &appsv1.RollingDeploymentStrategyParams{Pre: &appsv1.LifecycleHook{
		FailurePolicy: "Ignore", ExecNewPod: &appsv1.ExecNewPodHook{Command: []string{"true"}},
	}}
	a.send(dc, "create")
	a.reaches("web-1:Running:0", `the pre hook's pod cannot be created: admission webhook "pods.security.slipway.internal" denied the request: unable to validate`)

	testcluster.Eventually(t, func() error {
		var edit, deployer rbacv1.ClusterRole
		a.must(a.client.Get(t.Context(), client.ObjectKey{Name: "edit"}, &edit))
		a.must(a.client.Get(t.Context(), client.ObjectKey{Name: "system:deployer"}, &deployer))
		if covered, beyond := validation.Covers(edit.Rules, deployer.Rules); !covered {
			return fmt.Errorf("the deployer may do more than an editor: %v", beyond)
		}
		return nil
	})
}
