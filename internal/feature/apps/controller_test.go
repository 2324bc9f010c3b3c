package apps_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestEverydayCommands(t *testing.T) {
	a := twoRevisions(t)
	a.shows("rollout status dc/web", `replication controller "web-2" successfully rolled out`)
	a.shows("get all", "NAME REVISION DESIRED CURRENT TRIGGERED BY deploymentconfig.apps.openshift.io/web 2 2 2 config")
	a.shows("get dc -o wide", "web web:1 app=web")
	a.shows("rollout history dc/web", "1 Complete config change 2 Complete config change")
	a.shows("describe dc/web", "Deployment #2 (latest)", "Pods Status: 2 Running", "Port: 8080/TCP")
	a.shows("explain dc.spec.strategy", "rollingParams")
}

func TestAnUnchangedManifestStartsNoRollout(t *testing.T) {
	a := newApp(t)
	a.send(web(), "apply")
	a.reaches("web-1:Complete:2", rolledOut)
	before := a.config()
	a.send(web(), "apply")
	if after := a.config(); after.Generation != before.Generation {
		t.Errorf("applying it again changed the spec to %+v", after.Spec)
	}
	a.send(web(), "replace")
	a.send(web(), "apply", "--server-side", "--force-conflicts")
	a.reaches("web-1:Complete:2", rolledOut)
}

func TestATimeoutReturnsToTheLastGoodRevision(t *testing.T) {
	a := newApp(t)
	dc := web()
	dc.Spec.Strategy.Type = appsv1.DeploymentStrategyTypeRecreate
	a.send(dc, "create")
	a.reaches("web-1:Complete:2", rolledOut)
	dc.Spec.Strategy.RecreateParams = &appsv1.RecreateDeploymentStrategyParams{TimeoutSeconds: ptr.To[int64](1)}
	dc.Spec.Template.Spec.Containers[0].Image = brokenImage
	a.send(dc, "replace")
	if _, err := a.TryOC("rollout", "status", "dc/web"); err == nil || !strings.Contains(err.Error(), "no progress for 1s") {
		t.Errorf("the status of the failed rollout is %v", err)
	}
	a.reaches("web-1:Complete:2 web-2:Failed:0", "has failed progressing")
}

func TestAFullQuotaIsReported(t *testing.T) {
	a := newApp(t)
	a.OC("create", "quota", "small", "--hard=pods=1,replicationcontrollers=1")
	a.OC("wait", "quota/small", "--for=jsonpath={.status.used.pods}=0", "--timeout=3m")
	a.send(web(), "create")
	a.reaches("web-1:Running:2", "exceeded quota: small, requested: pods=1")
	a.OC("set", "env", "dc/web", "COLOR=blue")
	a.reaches("web-1:Failed:0", `cannot create replication controller "web-2"`)
	a.OC("delete", "quota/small")
	a.reaches("web-1:Failed:0 web-2:Complete:2", rolledOut)
}

func TestReplace(t *testing.T) {
	a := twoRevisions(t)
	dc, pods, first := web(), a.pods(), a.controllers()[0].UID
	dc.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "COLOR", Value: "blue"}}
	for _, command := range []string{"replace", "replace --force --cascade=orphan"} {
		a.send(dc, strings.Fields(command)...)
		a.reaches("web-1:Complete:0 web-2:Complete:2", `"web-2" `+rolledOut)
		if !slices.Equal(a.pods(), pods) || a.controllers()[0].UID != first {
			t.Fatalf("%s did not keep the pods and the history", command)
		}
	}
	a.send(web(), "replace")
	a.reaches("web-1:Complete:0 web-2:Complete:0 web-3:Complete:2", rolledOut)

	a.send(web(), "replace", "--force")
	a.reaches("web-1:Complete:2", `"web-1" `+rolledOut)
	if a.controllers()[0].UID == first {
		t.Error("replace --force kept the first revision")
	}
}

func TestDelete(t *testing.T) {
	for mode, remaining := range map[string]int{"background": 0, "foreground": 0, "orphan": 3} {
		t.Run(mode, func(t *testing.T) {
			a := newApp(t)
			a.send(web(), "create")
			a.reaches("web-1:Complete:2", rolledOut)
			a.OC("delete", "dc/web", "--cascade="+mode)
			settled := func() error {
				controllers := a.controllers()
				if len(controllers)+len(a.pods()) != remaining || remaining > 0 && metav1.GetControllerOf(&controllers[0]) != nil {
					return errors.New("the dependents are not as the mode leaves them")
				}
				return nil
			}
			if mode == "background" {
				testcluster.Eventually(t, settled)
			}
			a.must(settled())
		})
	}
}

func TestARevisionThatLosesItsLabelIsReleased(t *testing.T) {
	a := twoRevisions(t)
	a.OC("label", "rc/web-1", "openshift.io/deployment-config.name-")
	testcluster.Eventually(t, func() error {
		if len(a.controllers()[0].OwnerReferences) > 0 {
			return errors.New("web-1 still has an owner")
		}
		return nil
	})
}
