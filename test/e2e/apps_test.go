package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/test/testcluster"
)

// webConfig is a project with a deployment config named web, which is yet to be applied.
type webConfig struct {
	*testcluster.Project
	t         *testing.T
	dc        *appsv1.DeploymentConfig
	container *corev1.Container
}

func newWebConfig(t *testing.T) *webConfig {
	t.Parallel()
	c := cluster(t)
	dc := &appsv1.DeploymentConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps.openshift.io/v1", Kind: "DeploymentConfig"},
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentConfigSpec{Replicas: 1, Template: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: c.Busybox(t)}}},
		}},
	}
	return &webConfig{c.Project(t), t, dc, &dc.Spec.Template.Spec.Containers[0]}
}

func (w *webConfig) apply() {
	w.t.Helper()
	manifest, err := json.Marshal(w.dc)
	if err != nil {
		w.t.Fatal(err)
	}
	w.OCWithInput(string(manifest), "apply", "-f", "-")
}

// comesToShow waits until an oc command prints the given texts, in their order.
func (w *webConfig) comesToShow(command string, wants ...string) {
	w.t.Helper()
	testcluster.Eventually(w.t, func() error {
		out, err := w.TryOC(strings.Fields(command)...)
		if err != nil {
			return err
		}
		return showsInOrder(out, wants...)
	})
}

func showsInOrder(out string, wants ...string) error {
	rest := out
	for _, want := range wants {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			return fmt.Errorf("%q is missing, or out of order, in:\n%s", want, out)
		}
	}
	return nil
}

func TestDeploymentConfigRollsOutAndSaysWhyItStalls(t *testing.T) {
	w := newWebConfig(t)
	w.apply()
	w.OC("rollout", "status", "dc/web")
	w.OC("set", "env", "dc/web", "COLOR=blue")
	w.OC("rollout", "status", "dc/web")
	w.comesToShow("rsh dc/web env", "COLOR=blue")

	const conditions = "get dc/web -o jsonpath={.status.conditions}"
	w.container.Command = []string{"sh", "-c", "exit 3"}
	w.container.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"false"}}}}
	w.apply()
	w.comesToShow(conditions, "has minimum availability", "web-3", "crash loop (exit code 3)")
	w.container.Command = nil
	w.apply()
	w.comesToShow(conditions, "has minimum availability", "web-4", "does not pass its readiness probe")
	w.container.Image = "localhost/missing:1"
	w.apply()
	w.comesToShow(conditions, "has minimum availability", "web-5", "cannot pull image")
}
