package operators

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestConditionsAreGatheredByTheEndOfTheirType(t *testing.T) {
	inputs := []condition{
		expect("OperandAvailable", Problem{}),
		expect("OperandDegraded", Problem{"Broken", "one\ntwo"}),
		expect("ConfigObservationDegraded", Problem{"Error", "three"}),
	}
	want := []condition{
		{Type: "Available", Status: "True", Reason: "Removed", Message: "off"},
		{Type: "Progressing", Status: "False", Reason: "Removed", Message: "off"},
		{Type: "Degraded", Status: "True", Reason: "ConfigObservation_Error::Operand_Broken",
			Message: "OperandDegraded: one\nOperandDegraded: two\nConfigObservationDegraded: three"},
		{Type: "Upgradeable", Status: "True", Reason: "Removed", Message: "off"},
	}
	if diff := cmp.Diff(want, summarize(inputs, "Removed", "off")); diff != "" {
		t.Error(diff)
	}
}
