package sandbox

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/osb"
)

func TestOnlyTheBundlesOwnFailureIsFinal(t *testing.T) {
	cfg, err := config.Parse("")
	if err != nil {
		t.Fatal(err)
	}
	in := func(state corev1.ContainerState) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: container, State: state}}}}
	}
	ended := func(code int32, reason string) *corev1.Pod {
		pod := in(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}})
		pod.Status.Phase = corev1.PodFailed
		return pod
	}
	pulling := func(message string) *corev1.Pod {
		return in(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: message}})
	}
	onLostNode, evicted := in(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}), ended(1, "Error")
	onLostNode.DeletionTimestamp, evicted.Status.Reason = new(metav1.Now()), "Evicted"

	for name, row := range map[string]struct {
		pod         *corev1.Pod
		interrupted bool
	}{
		"deleted": {nil, true}, "on a lost node": {onLostNode, true}, "evicted": {evicted, true}, "never started": {&corev1.Pod{}, true},
		"node killed": {ended(255, "Unknown"), true}, "killed": {ended(137, "Error"), true}, "asks for it": {ended(75, "Error"), true},
		"registry busy": {pulling("503 Service Unavailable"), true}, "no such image": {pulling("not found"), false},
		"failed": {ended(1, "Error"), false}, "out of memory": {ended(137, "OOMKilled"), false},
	} {
		if v := Judge(row.pod, 6*time.Minute, cfg.Sandbox); v.State != osb.Failed || v.Interrupted != row.interrupted {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestTheProxysLoginIsNotHandedOn(t *testing.T) {
	t.Setenv("HTTP_PROXY", "ann:hunter@22@proxy.test:3128")
	t.Setenv("HTTPS_PROXY", "https://ann:hunter22@proxy.test/")

	got := map[string]string{}
	for _, v := range proxyVariables() {
		got[v.Name] = v.Value
	}
	if fmt.Sprintln(got["HTTP_PROXY"], got["https_proxy"]) != "http://proxy.test:3128 https://proxy.test\n" {
		t.Errorf("got %v", got)
	}
}
