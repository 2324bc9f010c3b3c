package events

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A history holds the recent events of one object.
type history struct {
	series map[report]*series
	newest time.Time // the latest timestamp given out
}

// A series is one Event and all the reports folded into it.
type series struct {
	event     corev1.Event
	written   int32 // the count that the API server has
	writtenAt time.Time
}

func (s *series) pending() bool { return s.written < s.event.Count }

// fold counts a report in its series. Chatter of one reason shares a series; outcomes share one
// only if they say the same.
func (h *history) fold(ref corev1.ObjectReference, rep report, now time.Time) *series {
	stamp := metav1.NewTime(h.stamp(rep.outcome, now))
	key := rep
	if !rep.outcome {
		key.message = ""
	}
	s := h.series[key]
	if s == nil {
		s = &series{event: corev1.Event{
			ObjectMeta:          eventMeta(ref, now.Add(time.Duration(len(h.series)))),
			InvolvedObject:      ref,
			Type:                rep.eventType,
			Reason:              rep.reason,
			Source:              corev1.EventSource{Component: rep.component},
			ReportingController: rep.component,
			FirstTimestamp:      stamp,
		}}
		h.series[key] = s
	}
	s.event.Message, s.event.LastTimestamp = rep.message, stamp
	s.event.Count++
	return s
}

// stamp picks an event's timestamp. Clients sort by whole seconds, so an outcome that shares its
// second with an earlier event is rounded up in order to come last.
func (h *history) stamp(outcome bool, now time.Time) time.Time {
	second := now.Truncate(time.Second)
	switch {
	case second.After(h.newest):
		h.newest = second
	case outcome && second.Equal(h.newest):
		h.newest = second.Add(time.Second)
	}
	return h.newest
}

func eventMeta(ref corev1.ObjectReference, unique time.Time) metav1.ObjectMeta {
	name := fmt.Sprintf("%s.%x", ref.Name, unique.UnixNano())
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		name = fmt.Sprintf("%s.%x", strings.ToLower(ref.Kind), unique.UnixNano())
	}
	if ref.Namespace == "" {
		return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}
	}
	return metav1.ObjectMeta{Name: name, Namespace: ref.Namespace}
}
