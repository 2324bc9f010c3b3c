package events

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// newestAnnotation, on an Event, is the mark of the newest report that it counts.
const newestAnnotation = "slipway.internal/newest-report"

// A history holds the recent events of one object.
type history struct {
	series map[report]*series
	newest time.Time // the latest timestamp given out
}

// A series is one Event and all the reports folded into it. Each report has a mark, a number greater
// than that of the one before, by which any process can tell whether the Event counts it.
type series struct {
	// event has the count that the API server has.
	event     corev1.Event
	newest    int64
	unwritten []int64
	writtenAt time.Time
	// unsure is true if the API server may have counted some of the unwritten reports.
	unsure bool

	writing sync.Mutex
}

func (s *series) pending() bool { return len(s.unwritten) > 0 }

// of returns the series of a report. Chatter of one reason shares a series; outcomes share one only
// if they say the same.
func (h *history) of(ref corev1.ObjectReference, rep report, now time.Time) *series {
	if !rep.outcome {
		rep.message = ""
	}
	if s := h.series[rep]; s != nil {
		return s
	}
	suffix := fmt.Sprintf("%x", now.UnixNano()+int64(len(h.series)))
	if rep.outcome {
		// Every process finds it under this name, and a list has it after the chatter.
		suffix = fmt.Sprintf("f%.8x", sha256.Sum256(fmt.Appendln(nil, ref.Kind, ref.Name, ref.UID, rep)))
	}
	h.series[rep] = &series{event: corev1.Event{
		ObjectMeta:          eventMeta(ref, suffix),
		InvolvedObject:      ref,
		Type:                rep.eventType,
		Reason:              rep.reason,
		Source:              corev1.EventSource{Component: rep.component},
		ReportingController: rep.component,
	}}
	return h.series[rep]
}

// fold adds a report to the series.
func (s *series) fold(message string, mark int64, at time.Time) {
	s.newest, s.unwritten = mark, append(s.unwritten, mark)
	if s.event.Message, s.event.LastTimestamp = message, metav1.NewTime(at); s.event.FirstTimestamp.IsZero() {
		s.event.FirstTimestamp = s.event.LastTimestamp
	}
}

// next returns the Event that counts all the reports, or nil if the API server has that.
func (s *series) next() *corev1.Event {
	if !s.pending() {
		return nil
	}
	event := s.event.DeepCopy()
	event.Count += int32(len(s.unwritten)) //nolint:gosec // They are few.
	event.Annotations = map[string]string{newestAnnotation: strconv.FormatInt(s.newest, 10)}
	return event
}

// learn takes in the Event as the API server has it.
func (s *series) learn(stored *corev1.Event) {
	counted, _ := strconv.ParseInt(stored.Annotations[newestAnnotation], 10, 64)
	s.unwritten = slices.DeleteFunc(s.unwritten, func(mark int64) bool { return mark <= counted })
	s.event.Count, s.newest, s.writtenAt, s.unsure = stored.Count, max(s.newest, counted), time.Now(), false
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

func eventMeta(ref corev1.ObjectReference, suffix string) metav1.ObjectMeta {
	name := ref.Name + "." + suffix
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		name = strings.ToLower(ref.Kind) + "." + suffix
	}
	if ref.Namespace == "" {
		return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}
	}
	return metav1.ObjectMeta{Name: name, Namespace: ref.Namespace}
}
