package operators

import (
	"slices"
	"strings"

	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type (
	condition       = operatorv1.OperatorCondition
	conditionStatus = operatorv1.ConditionStatus
)

const asExpected = "AsExpected"

// summaries are the conditions into which the others are gathered, by the ends of their types.
var summaries = []string{"Available", "Progressing", "Degraded", "Upgradeable"}

func healthy(conditionType string) (good, bad operatorv1.ConditionStatus) {
	if strings.HasSuffix(conditionType, "Available") || strings.HasSuffix(conditionType, "Upgradeable") {
		return operatorv1.ConditionTrue, operatorv1.ConditionFalse
	}
	return operatorv1.ConditionFalse, operatorv1.ConditionTrue
}

// expect returns a condition that is healthy unless there is a problem.
func expect(conditionType string, problem Problem) condition {
	good, bad := healthy(conditionType)
	if problem.Reason == "" {
		return condition{Type: conditionType, Status: good, Reason: asExpected}
	}
	return condition{Type: conditionType, Status: bad, Reason: problem.Reason, Message: problem.Message}
}

// summarize gathers an operator's conditions into those of its ClusterOperator.
func summarize(inputs []condition, state operatorv1.ManagementState, removed string) []condition {
	var gathered []condition
	for _, name := range summaries {
		summary := union(name, inputs)
		switch {
		case state == operatorv1.Unmanaged:
			summary = condition{Type: name, Status: operatorv1.ConditionUnknown, Reason: "Unmanaged", Message: "managementState is Unmanaged"}
		case removed != "" && summary.Reason == asExpected:
			summary.Reason, summary.Message = "Removed", removed
		}
		gathered = append(gathered, summary)
	}
	return gathered
}

func union(name string, inputs []condition) condition {
	var reasons, lines []string
	_, bad := healthy(name)
	for _, input := range inputs {
		if prefix, found := strings.CutSuffix(input.Type, name); found && input.Status == bad {
			reasons = append(reasons, prefix+"_"+input.Reason)
			for line := range strings.SplitSeq(input.Message, "\n") {
				lines = append(lines, input.Type+": "+line)
			}
		}
	}
	slices.Sort(reasons)
	return expect(name, Problem{strings.Join(reasons, "::"), strings.Join(lines, "\n")})
}

// dated gives each condition the time since which it has had its status.
func dated(conditions, previous []condition) []condition {
	conditions = slices.Clone(conditions)
	for i, c := range conditions {
		conditions[i].LastTransitionTime = metav1.Now().Rfc3339Copy()
		if j := slices.IndexFunc(previous, func(p condition) bool { return p.Type == c.Type && p.Status == c.Status }); j >= 0 {
			conditions[i].LastTransitionTime = previous[j].LastTransitionTime
		}
	}
	return conditions
}
