package catalog_test

import (
	"fmt"
	"testing"

	kubeapps "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
)

// app makes a Deployment with no pods, whose container takes these Secrets as variables.
func (s *shop) app(name string, secrets ...string) *kubeapps.Deployment {
	container, own := corev1.Container{Name: "main", Image: "example.test/main"}, map[string]string{"app": name}
	for _, secret := range secrets {
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}})
	}
	return made(s, &kubeapps.Deployment{ObjectMeta: s.meta(name), Spec: kubeapps.DeploymentSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: own},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
	}})
}

func named(app *kubeapps.Deployment) binding.App {
	return binding.App{Kind: binding.Deployment, Name: app.Name}
}

// takes waits until an app's variables come from these Secrets, each after its prefix.
func (s *shop) takes(app *kubeapps.Deployment, want string) {
	s.t.Helper()
	s.until(app, "taking "+want, func() bool {
		got := ""
		for _, from := range app.Spec.Template.Spec.Containers[0].EnvFrom {
			got += from.Prefix + from.SecretRef.Name
		}
		return got == want
	})
}

func rolledOutFor(app *kubeapps.Deployment) string {
	return app.Spec.Template.Annotations["credentials.slipway.io/db"]
}

func TestThePlatformKeepsAnAttachedAppBound(t *testing.T) {
	t.Parallel()
	s := open(t)
	web, other := s.app("web"), s.app("other")
	db := made(s, s.binding("db"))
	must(t, binding.Attach(t.Context(), s.api, db, named(web), "PG_"))
	// Naming an app on the binding is not enough to change it.
	must(t, s.tryPatch(db, fmt.Sprintf(`{"metadata": {"annotations": {%q: "deployment.apps/other,deployment.apps/web=PG_"}}}`, binding.AppsAnnotation)))
	s.takes(web, "")

	s.provisioned()
	s.takes(web, "PG_db")
	s.edit(web, `"template": {"spec": {"containers": [{"name": "main", "image": "example.test/older"}]}}`)
	s.takes(web, "PG_db")
	s.takes(other, "")

	successor := s.app("successor", "db")
	must(t, binding.Move(t.Context(), s.api, s.name, named(web), named(successor)))
	s.edit(successor, `"template": {"spec": {"containers": [{"name": "main", "image": "example.test/older"}]}}`)
	s.takes(successor, "db")

	s.delete(db)
	s.gone(db)
	s.takes(successor, "")
}

func TestAnyRotationRollsOutTheAppsThatTakeTheCredentials(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.provisioned()
	db := working(s, s.binding("db"))
	web, stranger := s.app("web", "db"), s.app("stranger", "other")

	s.edit(db, `"rotateRequests": 1`)
	s.ready(db)
	s.until(web, "rolled out", func() bool { return rolledOutFor(web) == db.Status.ExternalID })
	s.exists(stranger)
	equal(t, "the stranger's rollout", rolledOutFor(stranger), "")

	must(t, binding.Unbind(t.Context(), s.api, db, false))
	s.takes(web, "")
	s.takes(stranger, "other")
}

func TestTheSameCredentialsAreNoRotation(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	s.Binding = func(*osb.BindRequest) osb.Binding {
		return osb.Binding{Credentials: map[string]any{"password": "shared"}}
	}
	s.register().provisioned()
	db, web := working(s, s.binding("db")), s.app("web", "db")

	s.edit(db, `"rotateRequests": 1, "rotationOverlap": "0s"`)
	s.called(osbtest.Unbind, 1)
	s.until(db, "settled", func() bool { return story(db) == "Bind Succeeded, Bind Failed, Unbind Succeeded" })
	s.ready(db)
	rotated := condition(db, sc.ConditionRotated)
	equal(t, "Rotated", fmt.Sprint(rotated.Status, " ", rotated.Reason), "False "+sc.ReasonCredentialsUnchanged)
	s.exists(web)
	equal(t, "the app's rollout", rolledOutFor(web), "")

	// This edit asks for no other credentials, so it is no failure to get the same.
	s.edit(db, `"secretTransforms": [{"removeKey": {"key": "absent"}}]`)
	s.until(db, "settled", func() bool {
		return story(db) == "Bind Succeeded, Bind Failed, Unbind Succeeded, Bind Succeeded, Unbind Succeeded"
	})
	equal(t, "Rotated", string(condition(db, sc.ConditionRotated).Status), "True")
}
