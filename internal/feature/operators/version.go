package operators

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

const maxHistory = 50

// reportVersion keeps the ClusterVersion, from which `oc version` takes the server's.
func reportVersion(ctx context.Context, c *Client, version string, operators []Operator, slowed error) error {
	obj, err := c.Ensure(ctx, kinds.ClusterVersion)
	if err != nil {
		return err
	}
	type identity struct {
		ClusterID string `json:"clusterID"`
	}
	_, err = Edit(ctx, c, obj, "spec", func(s *identity) {
		if s.ClusterID == "" {
			s.ClusterID = uuid.NewString()
		}
	})
	if err != nil {
		return err
	}
	failing, err := failingOperators(ctx, c, operators)
	if err != nil {
		return err
	}
	conditions := []condition{
		{Type: "Available", Status: "True", Reason: asExpected, Message: "Done applying " + version},
		{Type: "Progressing", Status: "False", Reason: asExpected, Message: "Cluster version is " + version},
		expect("Failing", cmp.Or(failing, Failed("RepeatedWrites", slowed))),
	}
	_, err = Edit(ctx, c, obj, "status", func(s *configv1.ClusterVersionStatus) {
		s.Desired.Version, s.ObservedGeneration = version, obj.GetGeneration()
		s.Conditions = clusterConditions(conditions, s.Conditions)
		if len(s.History) == 0 || s.History[0].Version != version {
			now := metav1.Now()
			s.History = slices.Insert(s.History, 0, configv1.UpdateHistory{State: configv1.CompletedUpdate, Version: version, StartedTime: now, CompletionTime: &now})
			s.History = s.History[:min(maxHistory, len(s.History))]
		}
	})
	return err
}

func failingOperators(ctx context.Context, c *Client, operators []Operator) (Problem, error) {
	var all unstructured.UnstructuredList
	all.SetGroupVersionKind(kinds.ClusterOperator.GVK())
	if err := c.api.List(ctx, &all); err != nil {
		return Problem{}, fmt.Errorf("listing the cluster operators: %w", err)
	}
	var names []string
	for _, obj := range all.Items {
		status, _ := Section[Status](&obj, "status")
		ours := slices.ContainsFunc(operators, func(o Operator) bool { return o.Name == obj.GetName() })
		if ours && slices.ContainsFunc(status.Conditions, func(c condition) bool { return c.Type == "Degraded" && c.Status == "True" }) {
			names = append(names, obj.GetName())
		}
	}
	if len(names) == 0 {
		return Problem{}, nil
	}
	return Problem{"ClusterOperatorDegraded", "These operators are degraded: " + strings.Join(names, ", ")}, nil
}
