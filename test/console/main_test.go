// Package console tests the web console in a headless browser, with scripted brokers and no pods.
// What needs real pods is in test/e2e.
package console

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/browser"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

const markup = `<img src=x id=injected>`

// inNewProject logs a new user in, and has them make a project. It also returns the administrator's oc there.
func inNewProject(t *testing.T, user, project string) (*browser.Browser, *testcluster.Project) {
	t.Helper()
	c := cluster(t)
	browser.AddUser(t, c, user)
	b, admin := browser.New(t, c.Status(t).Console), c.Session(t)
	b.LogIn(user)
	b.NewProject(project, "")
	admin.OC("project", project)
	playKubelet(t, project)
	return b, admin
}

// eventuallyPrints waits until oc prints exactly this.
func eventuallyPrints(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		got, err := p.TryOC(args...)
		if err == nil && got != want {
			err = fmt.Errorf("oc %s prints %q, want %q", args, got, want)
		}
		return err
	})
}

// playKubelet makes a project's pods ready, or crash if their scheduler is named so.
// It ignores errors, as it looks again and again.
func playKubelet(t *testing.T, project string) {
	api := cluster(t).Client
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
		var pods corev1.PodList
		_ = api.List(ctx, &pods, client.InNamespace(project), client.MatchingFields{"status.phase": "Pending"})
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			if pod.Spec.SchedulerName == "crash" {
				pod.Status.Conditions, pod.Status.ContainerStatuses = nil, []corev1.ContainerStatus{{
					Name: pod.Spec.Containers[0].Name, RestartCount: 3,
					State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
					LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}},
				}}
			}
			_ = api.Status().Update(ctx, &pod)
		}
	}, 200*time.Millisecond)
}
