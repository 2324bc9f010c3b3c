package apps_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/test/testcluster"
)

// triggered returns a config whose image comes from the tag web:latest.
func triggered(automatic bool, image string) *appsv1.DeploymentConfig {
	dc := web()
	dc.Spec.Template.Spec.Containers[0].Image = image
	dc.Spec.Triggers = appsv1.DeploymentTriggerPolicies{
		{Type: appsv1.DeploymentTriggerOnConfigChange},
		{Type: appsv1.DeploymentTriggerOnImageChange, ImageChangeParams: &appsv1.DeploymentTriggerImageChangeParams{
			Automatic: automatic, ContainerNames: []string{"web"}, From: corev1.ObjectReference{Name: "web:latest"},
		}},
	}
	return dc
}

// release points web:latest at an image, by reference, so that nothing is imported.
func (a *app) release(image string) {
	a.t.Helper()
	a.OC("tag", "--source=docker", "--reference", image, "web:latest")
}

func (a *app) runs(image string) {
	a.t.Helper()
	controllers := a.controllers()
	if got := controllers[len(controllers)-1].Spec.Template.Spec.Containers[0].Image; got != image {
		a.t.Fatalf("the latest revision runs %q, want %q", got, image)
	}
}

const firstImage, secondImage = "localhost/shop/web:1", "localhost/shop/web:2"

func TestAnAutomaticTriggerFollowsItsTag(t *testing.T) {
	for _, written := range []string{" ", "placeholder"} {
		t.Run(written, func(t *testing.T) {
			a := newApp(t)
			a.send(triggered(true, written), "apply")
			a.reaches("", "waits for an image")
			a.refuses("rollout latest dc/web", "unresolved images")
			a.release(firstImage)
			a.reaches("web-1:Complete:2", rolledOut)
			a.runs(firstImage)
			for _, command := range []string{"apply", "replace", "replace --force --cascade=orphan"} {
				a.send(triggered(true, written), strings.Fields(command)...)
				a.reaches("web-1:Complete:2", rolledOut)
			}
			a.release(secondImage)
			a.reaches("web-1:Complete:0 web-2:Complete:2", rolledOut)
			a.runs(secondImage)
			a.shows("rollout history dc/web", "2 Complete image change")
		})
	}
}

func TestUndoHoldsUntilTheTriggerIsAutomaticAgain(t *testing.T) {
	a := newApp(t)
	a.release(firstImage)
	a.send(triggered(true, ""), "create")
	a.reaches("web-1:Complete:2", rolledOut)
	a.release(secondImage)
	a.reaches("web-1:Complete:0 web-2:Complete:2", rolledOut)
	a.OC("rollout", "undo", "dc/web")
	a.reaches("web-1:Complete:0 web-2:Complete:0 web-3:Complete:2", rolledOut)
	a.runs(firstImage)
	a.OC("set", "triggers", "dc/web", "--auto")
	a.reaches("web-1:Complete:0 web-2:Complete:0 web-3:Complete:0 web-4:Complete:2", rolledOut)
	a.runs(secondImage)
}

func TestAManualTriggerWaitsForRolloutLatest(t *testing.T) {
	a := newApp(t)
	a.release(firstImage)
	a.send(triggered(false, " "), "apply")
	a.reaches("", "is not automatic")
	a.OC("rollout", "latest", "dc/web")
	a.reaches("web-1:Complete:2", rolledOut)

	a.release(secondImage)
	a.send(triggered(false, " "), "apply")
	a.OC("rollout", "latest", "dc/web", "--again")
	a.reaches("web-1:Complete:0 web-2:Complete:2", rolledOut)
	a.runs(firstImage)
	a.OC("rollout", "latest", "dc/web")
	a.reaches("web-1:Complete:0 web-2:Complete:0 web-3:Complete:2", rolledOut)
	a.runs(secondImage)
}

func TestATriggerIntoAnotherProjectNeedsAccess(t *testing.T) {
	a := newApp(t)
	other := cluster(t).Project(t)
	other.OC("tag", "--source=docker", "--reference", firstImage, "web:latest")
	a.OC("create", "rolebinding", "author", "--clusterrole=edit", "--user=author")
	dc := triggered(true, "")
	dc.Spec.Triggers[1].ImageChangeParams.From.Namespace = other.Name
	create := a.Command("oc", "create", "--as=author", "-f", "-")
	create.Stdin = a.manifest(dc)
	testcluster.Eventually(t, func() error {
		if _, err := create.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "may use the images of project") {
			return fmt.Errorf("want a refusal of the trigger: %w", err)
		}
		return nil
	})
	other.OC("policy", "add-role-to-user", "system:image-puller", "system:serviceaccount:"+a.Name+":default")
	testcluster.Eventually(t, func() error {
		_, err := create.Run(t.Context())
		return err
	})
	a.reaches("web-1:Complete:2", rolledOut)
	a.runs(firstImage)
}

func TestATagImagesHookActsAsTheDeployer(t *testing.T) {
	a := newApp(t)
	other := cluster(t).Namespace(t)
	dc := web()
	dc.Spec.Template.Spec.Containers[0].Image = firstImage
	dc.Spec.Strategy.RollingParams = &appsv1.RollingDeploymentStrategyParams{Post: &appsv1.LifecycleHook{
		FailurePolicy: "Abort", TagImages: []appsv1.TagImageHook{{To: corev1.ObjectReference{Name: "web:tested"}}},
	}}
	a.send(dc, "create")
	a.reaches("web-1:Complete:2", rolledOut)
	a.OC("set", "image", "dc/web", "web="+secondImage)
	a.reaches("web-1:Complete:0 web-2:Complete:2", rolledOut)
	a.shows("get is/web -o jsonpath={.spec.tags[*].name}={.spec.tags[*].from.name}", "tested="+secondImage)

	dc.Spec.Strategy.RollingParams.Post.TagImages[0].To.Namespace = other
	a.send(dc, "replace")
	a.reaches("web-1:Complete:0 web-2:Complete:2 web-3:Failed:0", `:deployer" cannot update resource "imagestreamtags"`)
}

func TestPointingATriggerAtAnotherTagNeverRunsThePlaceholder(t *testing.T) {
	for _, command := range []string{"apply", "apply --server-side", "replace"} {
		for _, automatic := range []bool{false, true} {
			t.Run(fmt.Sprint(command, " ", automatic), func(t *testing.T) {
				a := newApp(t)
				dc := triggered(automatic, "placeholder")
				a.release(firstImage)
				a.send(dc, strings.Fields(strings.Replace(command, "replace", "create", 1))...)
				if !automatic {
					a.OC("rollout", "latest", "dc/web")
				}
				a.reaches("web-1:Complete:2", rolledOut)

				dc.Spec.Triggers[1].ImageChangeParams.From.Name = "web:next"
				a.send(dc, strings.Fields(command)...)
				a.send(dc, strings.Fields(command)...)
				a.reaches("web-1:Complete:2", rolledOut)

				a.OC("tag", "--source=docker", "--reference", secondImage, "web:next")
				if !automatic {
					a.OC("rollout", "latest", "dc/web")
				}
				a.reaches("web-1:Complete:0 web-2:Complete:2", rolledOut)
				a.runs(secondImage)
			})
		}
	}
}

func TestAStoredOwnerOfTheImageDoesNotStopApply(t *testing.T) {
	a := newApp(t)
	a.release(firstImage)
	a.send(triggered(false, " "), "apply", "--server-side")
	a.OC("set", "image", "dc/web", "web="+secondImage, "--field-manager=slipway")
	a.send(triggered(false, " "), "apply", "--server-side")
	a.shows("get dc -o wide", secondImage)
}

func TestATagImagesHookOutlastsAQuotaThatCannotDecide(t *testing.T) {
	a := newApp(t)
	a.OC("create", "quota", "uncounted", "--hard=count/imagestreamtags.image.openshift.io=1") // Nothing can watch these, so none are ever counted.
	a.OC("wait", "quota/uncounted", "--for=jsonpath={.status.hard}", "--timeout=3m")
	testcluster.Eventually(t, func() error {
		_, err := a.TryOC("create", "istag", "probe:1", "--dry-run=server")
		if err == nil || !strings.Contains(err.Error(), "status unknown for quota") {
			return fmt.Errorf("creating a tag gave %s", fmt.Sprint(err))
		}
		return nil
	})

	dc := web()
	dc.Spec.Template.Spec.Containers[0].Image = firstImage
	dc.Spec.Strategy.RollingParams = &appsv1.RollingDeploymentStrategyParams{Pre: &appsv1.LifecycleHook{
		FailurePolicy: "Abort", TagImages: []appsv1.TagImageHook{{To: corev1.ObjectReference{Name: "web:tested"}}},
	}}
	a.send(dc, "create")
	testcluster.Eventually(t, func() error {
		_, err := a.TryOC("get", "rc/web-1")
		return err
	})

	a.OC("delete", "quota/uncounted")
	a.reaches("web-1:Complete:2", rolledOut)
}
