// Package status keeps the conditions and the back-off of catalog objects, and writes them.
package status

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

const maxMessage = 8192

// A Problem is an error that a user can act on. It goes into a condition, where other errors go
// into the log and are tried again.
type Problem struct {
	Reason, Message string
}

// Problemf returns a *Problem.
func Problemf(reason, format string, args ...any) error {
	return &Problem{reason, fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// Set sets a condition, and reports whether it says anything new. With no kind it sets none.
func Set(st *sc.CommonStatus, kind string, holds bool, reason, message string) bool {
	if kind == "" {
		return false
	}

	condition := metav1.Condition{
		Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: st.ObservedGeneration,
		Reason: reason, Message: Shorten(message, maxMessage),
	}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	defer summarize(st)
	return meta.SetStatusCondition(&st.Conditions, condition)
}

// Clear removes a condition.
func Clear(st *sc.CommonStatus, kind string) {
	meta.RemoveStatusCondition(&st.Conditions, kind)
	summarize(st)
}

// Holds reports whether a condition is true.
func Holds(st *sc.CommonStatus, kind string) bool {
	return meta.IsStatusConditionTrue(st.Conditions, kind)
}

// Reason returns the reason of a condition, or "" if there is none.
func Reason(st *sc.CommonStatus, kind string) string {
	if condition := meta.FindStatusCondition(st.Conditions, kind); condition != nil {
		return condition.Reason
	}
	return ""
}

func summarize(st *sc.CommonStatus) {
	st.LastConditionState = Reason(st, sc.ConditionReady)
	for _, kind := range []string{sc.ConditionReady, sc.ConditionOrphanMitigation, sc.ConditionFailed} {
		if Holds(st, kind) {
			st.LastConditionState = kind
		}
	}
}

// Shorten cuts the middle out of a text that is longer than limit bytes. Its start names the
// problem, and the end of a log holds the cause.
func Shorten(text string, limit int) string {
	const gap = " [...] "
	if len(text) <= limit {
		return text
	}
	keep := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:keep]+gap+text[len(text)-keep:], "")
}

// Enumerate lists names for a message, leaving out those past the twentieth.
func Enumerate(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
