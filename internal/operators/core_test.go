package operators

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestRepeatsAreSlowedAndFreshWritesAreNot(t *testing.T) {
	now := time.Now()
	p, succeed := newPace(), func() error { return nil }
	p.now = func() time.Time { return now }
	for i := range 60 {
		if err := p.write("edited", i, succeed); err != nil {
			t.Fatalf("fresh write %d: %v", i, err)
		}
	}
	passed := 0
	for range 600 {
		now = now.Add(100 * time.Millisecond)
		if p.write("contested", "same", succeed) == nil {
			passed++
		}
	}
	if passed < 6 || passed > 12 || !errors.Is(p.slowed(), ErrSlowed) {
		t.Errorf("%d of a minute's 600 repeats passed, and the report is %v", passed, p.slowed())
	}
	if now = now.Add(time.Minute); p.slowed() != nil || p.write("contested", "same", succeed) != nil {
		t.Error("still slowed after a quiet minute")
	}
}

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
