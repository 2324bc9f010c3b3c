package embedded

import (
	"slices"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestOnlyPressureAndDegradationAreProblems(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue},
	}}}
	operator := func(name string, kind configv1.ClusterStatusConditionType, status configv1.ConditionStatus) (o configv1.ClusterOperator) {
		o.Name, o.Status.Conditions = name, []configv1.ClusterOperatorStatusCondition{{Type: kind, Status: status, Message: "why"}}
		return o
	}

	got := slices.Concat(pressures(node), degraded([]configv1.ClusterOperator{
		operator("well", configv1.OperatorDegraded, configv1.ConditionFalse),
		operator("busy", configv1.OperatorProgressing, configv1.ConditionTrue),
		operator("ill", configv1.OperatorDegraded, configv1.ConditionTrue),
	}))
	want := []string{"the node is short of disk space (DiskPressure), so it evicts pods and refuses new ones", "the operator ill is degraded: why"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
