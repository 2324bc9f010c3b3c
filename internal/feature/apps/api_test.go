package apps_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "github.com/openshift/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestABadPodTemplateIsRefusedWithItsPath(t *testing.T) {
	a := newApp(t)
	dc := web()
	dc.Spec.Template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	dc.Spec.Template.Spec.Containers[0].Image = " "
	err := a.client.Create(t.Context(), dc)
	for _, want := range []string{`spec.template.spec.containers[0].volumeMounts[0].name: Not found: "data"`, "spec.template.spec.containers[0].image: Required value"} {
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	a.send(web(), "create")
	if _, err := a.TryOC("set", "resources", "dc/web", "--requests=cpu=2", "--limits=cpu=1"); err == nil || !strings.Contains(err.Error(), "resources.requests") {
		t.Errorf("a request above the limit gave %v", err)
	}
}

func TestPodSecurityWarnsTheAuthorAndStatusSaysWhyNothingRuns(t *testing.T) {
	a := newApp(t)
	dc := web()
	dc.Spec.Template.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: ptr.To(true)}
	create := a.Command("oc", "create", "-f", "-")
	create.Stdin = a.manifest(dc)
	if _, warnings, err := create.Outputs(t.Context()); err != nil || !strings.Contains(warnings, "would violate PodSecurity") || strings.Contains(warnings, "deprecated") {
		t.Errorf("got %v and the warnings %q", err, warnings)
	}
	a.reaches("web-1:Running:2", "is stalled: pods cannot be created")
}

func TestOnlyTheStatusSubresourceWritesStatus(t *testing.T) {
	a := newApp(t)
	dc := web()
	dc.Status = appsv1.DeploymentConfigStatus{LatestVersion: 2, ObservedGeneration: 7}
	a.send(dc, "apply")
	a.reaches("web-1:Complete:2", rolledOut)
	a.send(dc, "apply") // Its version is now the next one, and still asks for nothing.
	a.send(dc, "replace")
	a.reaches("web-1:Complete:2", rolledOut)

	a.OC("patch", "dc/web", "-p", `{"status":{"latestVersion":2,"replicas":9}}`)
	a.reaches("web-1:Complete:0 web-2:Complete:2", rolledOut)
	if _, err := a.TryOC("patch", "dc/web", "--subresource=status", "-p", `{"status":{"latestVersion":1}}`); err == nil || !strings.Contains(err.Error(), "cannot go down") {
		t.Errorf("lowering the version gave %v", err)
	}
	a.OC("patch", "dc/web", "--subresource=status", "-p", `{"spec":{"replicas":9}}`)
	if got := a.config().Spec.Replicas; got != 2 {
		t.Errorf("a write to the status made the replicas %d", got)
	}
}

func TestScaleSubresource(t *testing.T) {
	a := newApp(t)
	a.send(web(), "create")
	a.reaches("web-1:Complete:2", rolledOut)
	dc, scale, subresource := a.config(), &autoscalingv1.Scale{}, a.client.SubResource("scale")
	a.must(subresource.Get(t.Context(), dc, scale))
	if scale.Spec.Replicas != 2 || scale.Status.Replicas != 2 || scale.Status.Selector != "app=web,deploymentconfig=web" {
		t.Errorf("the scale is %+v", scale)
	}
	a.OC("scale", "dc/web", "--current-replicas=2", "--replicas=3")
	a.reaches("web-1:Complete:3", rolledOut)
	if err := subresource.Update(t.Context(), dc, client.WithSubResourceBody(scale)); !apierrors.IsConflict(err) {
		t.Errorf("writing a stale scale gave %v", err)
	}
	scale.ResourceVersion, scale.Spec.Replicas = "", -1
	if err := subresource.Update(t.Context(), dc, client.WithSubResourceBody(scale)); !apierrors.IsInvalid(err) {
		t.Errorf("a negative scale gave %v", err)
	}
	scale.Spec.Replicas = 1
	a.must(subresource.Update(t.Context(), dc, client.WithSubResourceBody(scale)))
	a.reaches("web-1:Complete:1", rolledOut)
}

func TestRoles(t *testing.T) {
	a := newApp(t)
	for _, role := range []string{"view", "edit", "admin"} {
		a.OC("create", "rolebinding", "the-"+role, "--clusterrole="+role, "--user="+role)
	}
	for request, want := range map[string]string{
		"list ": "view edit admin", "get log": "view edit admin", "get scale": "view edit admin", "update status": "",
		"create ": "edit admin", "patch ": "edit admin", "delete ": "edit admin",
		"patch scale": "edit admin", "create instantiate": "edit admin", "create rollback": "edit admin",
	} {
		verb, subresource, _ := strings.Cut(request, " ")
		testcluster.Eventually(t, func() error {
			var allowed []string
			for _, user := range []string{"view", "edit", "admin"} {
				review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user,
					ResourceAttributes: &authorizationv1.ResourceAttributes{
						Namespace: a.Name, Verb: verb, Group: appsv1.GroupName, Resource: "deploymentconfigs", Subresource: subresource,
					}}}
				if a.must(a.client.Create(t.Context(), review)); review.Status.Allowed {
					allowed = append(allowed, user)
				}
			}
			if got := strings.Join(allowed, " "); got != want {
				return fmt.Errorf("%q is allowed to %q, want %q", request, got, want)
			}
			return nil
		})
	}
}
