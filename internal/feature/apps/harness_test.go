package apps_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// brokenImage is the one image whose pods never become ready.
const brokenImage = "broken:1"

// app is a project in a cluster without a node, for a config named web.
type app struct {
	*testcluster.Project
	t      *testing.T
	client client.Client
}

// newApp also plays the kubelet for the project, and lets the test run beside others.
func newApp(t *testing.T) *app {
	t.Parallel()
	c := cluster(t)
	a := &app{Project: c.Project(t), t: t}
	a.client = client.NewNamespacedClient(c.Client, a.Name)
	go wait.UntilWithContext(t.Context(), a.startPods, 200*time.Millisecond)
	return a
}

// startPods ignores errors, as it is called again and again.
func (a *app) startPods(ctx context.Context) {
	var pods corev1.PodList
	_ = a.client.List(ctx, &pods, client.MatchingFields{"status.phase": "Pending"}, client.HasLabels{"deployment"})
	for _, pod := range pods.Items {
		if pod.Spec.Containers[0].Image != brokenImage {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
			_ = a.client.Status().Update(ctx, &pod)
		}
	}
}

func web() *appsv1.DeploymentConfig {
	return &appsv1.DeploymentConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps.openshift.io/v1", Kind: "DeploymentConfig"},
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentConfigSpec{Replicas: 2, Template: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "web", Image: "web:1", Ports: []corev1.ContainerPort{{ContainerPort: 8080}},
			}}},
		}},
	}
}

func (a *app) manifest(obj any) string {
	a.t.Helper()
	encoded, err := json.Marshal(obj)
	a.must(err)
	return string(encoded)
}

// send gives obj to an oc command as its file.
func (a *app) send(obj any, args ...string) {
	a.t.Helper()
	a.OCWithInput(a.manifest(obj), append(args, "-f", "-")...)
}

func (a *app) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// shows runs an oc command and checks its output, in which runs of white space count as one.
func (a *app) shows(command string, wants ...string) {
	a.t.Helper()
	out := a.OC(strings.Fields(command)...)
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			a.t.Errorf("oc %s does not show %q:\n%s", command, want, out)
		}
	}
}

func (a *app) config() *appsv1.DeploymentConfig {
	a.t.Helper()
	dc := &appsv1.DeploymentConfig{}
	a.must(a.client.Get(a.t.Context(), client.ObjectKey{Name: "web"}, dc))
	return dc
}

func (a *app) controllers() []corev1.ReplicationController {
	a.t.Helper()
	var list corev1.ReplicationControllerList
	a.must(a.client.List(a.t.Context(), &list))
	return list.Items
}

// pods returns the UIDs of the project's pods.
func (a *app) pods() []string {
	a.t.Helper()
	var list corev1.PodList
	a.must(a.client.List(a.t.Context(), &list))
	var uids []string
	for _, pod := range list.Items {
		uids = append(uids, string(pod.UID))
	}
	return uids
}

// reaches waits until the config's status is current and has the message, and the project's
// replication controllers are the config's and read like "web-1:Complete:0 web-2:Running:2".
func (a *app) reaches(history, message string) {
	a.t.Helper()
	testcluster.Eventually(a.t, func() error {
		dc := a.config()
		var got []string
		var available int32
		for _, rc := range a.controllers() {
			if !metav1.IsControlledBy(&rc, dc) {
				return fmt.Errorf("%s is not the config's", rc.Name)
			}
			got = append(got, fmt.Sprintf("%s:%s:%d", rc.Name, appsutil.DeploymentStatusFor(&rc), *rc.Spec.Replicas))
			available += rc.Status.AvailableReplicas
		}
		says := slices.ContainsFunc(dc.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return strings.Contains(c.Message, message) })
		if dc.Status.ObservedGeneration != dc.Generation || dc.Status.AvailableReplicas != available || !says || strings.Join(got, " ") != history {
			return fmt.Errorf("got %v with status %+v, want %s and %q", got, dc.Status, history, message)
		}
		return nil
	})
}

// twoRevisions returns an app whose second revision has a variable that its first lacks.
func twoRevisions(t *testing.T) *app {
	a := newApp(t)
	a.send(web(), "create")
	a.reaches("web-1:Complete:2", rolledOut)
	a.OC("set", "env", "dc/web", "COLOR=blue")
	a.reaches("web-1:Complete:0 web-2:Complete:2", rolledOut)
	return a
}

const rolledOut = "successfully rolled out"
