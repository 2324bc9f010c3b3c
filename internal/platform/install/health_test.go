package install

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestHealthSaysWhyTheRoutersPodsCannotBeMade(t *testing.T) {
	const refusal = `pods "slipway-router-1" is forbidden: exceeded quota`
	statuses := map[string]appsv1.DeploymentStatus{
		Name:       {Replicas: replicas, UpdatedReplicas: replicas, AvailableReplicas: replicas},
		RouterName: {Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Message: refusal}}},
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// Read as a list of pods, a Deployment is an empty one.
		_ = json.NewEncoder(w).Encode(appsv1.Deployment{Status: statuses[path.Base(r.URL.Path)]})
	}))
	defer api.Close()
	c := &Cluster{kube: kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL})}

	if err := c.health(t.Context()); err == nil || err.Error() != refusal {
		t.Errorf("got %v, want %s", err, refusal)
	}
}
