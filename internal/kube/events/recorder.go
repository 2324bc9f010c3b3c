// Package events is the platform's one recorder of Kubernetes Events.
//
// The recorder of client-go gives each object a budget of events and drops whatever comes after
// it, so a noisy operation silences its own result. This one tells chatter from outcomes. Chatter
// (Progress, Warning) is folded into one Event per reason. Outcomes (Success, Failure) are never
// dropped and have a queue of their own, which chatter cannot hold up. An outcome that the object's
// stored state records is given to Tell, and then not even a crash loses or doubles it.
package events

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/reference"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxMessage is the longest message that the events.k8s.io API allows.
const maxMessage = 1024

// A Recorder records the events of one component. Only Flush blocks.
type Recorder struct {
	sink      *Sink
	component string
}

// Progress reports a step on the way. The newest message replaces earlier ones of the same reason.
func (r *Recorder) Progress(obj client.Object, reason, message string) {
	r.record(obj, report{eventType: corev1.EventTypeNormal, reason: reason, message: message})
}

// Warning reports a problem that will be tried again. It is folded as Progress is.
func (r *Recorder) Warning(obj client.Object, reason, message string) {
	r.record(obj, report{eventType: corev1.EventTypeWarning, reason: reason, message: message})
}

// Success reports that an operation ended well. Every call is counted, and sorts after the
// chatter that led to it.
func (r *Recorder) Success(obj client.Object, reason, message string) {
	r.record(obj, report{eventType: corev1.EventTypeNormal, reason: reason, message: message, outcome: true})
}

// Failure reports that an operation ended badly. It is kept as Success is.
func (r *Recorder) Failure(obj client.Object, reason, message string) {
	r.record(obj, report{eventType: corev1.EventTypeWarning, reason: reason, message: message, outcome: true})
}

// An Outcome is the end of an operation, as an object's stored state records it.
type Outcome struct {
	Reason, Message string
	Failed          bool
	// At is when it ended. It must be the same whenever the outcome is told, and later for the next
	// one that says the same. It is zero for what happens once, at the end of an object's life.
	At time.Time
}

// Tell reports an outcome, unless this process or an earlier one has. So a controller tells, on
// every pass, all that the stored state records. Repeating an outcome costs no request.
func (r *Recorder) Tell(obj client.Object, o Outcome) {
	rep, nth := report{eventType: corev1.EventTypeNormal, reason: o.Reason, message: o.Message, outcome: true}, int64(1)
	if o.Failed {
		rep.eventType = corev1.EventTypeWarning
	}
	if !o.At.IsZero() {
		if nth = o.At.UnixNano(); time.Since(o.At) > eventTTL {
			return
		}
	}
	if ref, ok := r.reference(obj); ok {
		r.sink.add(ref, r.complete(rep), nth, o.At)
	}
}

// Flush writes an object's outcomes now. It comes before the write after which they could not be
// told again, such as the one that lets the object go.
func (r *Recorder) Flush(ctx context.Context, obj client.Object) error {
	if ref, ok := r.reference(obj); ok {
		return r.sink.flush(ctx, ref)
	}
	return nil
}

// A report is one call to a Recorder.
type report struct {
	component, eventType, reason, message string
	outcome                               bool
}

func (r *Recorder) record(obj client.Object, rep report) {
	if ref, ok := r.reference(obj); ok {
		r.sink.add(ref, r.complete(rep), 0, time.Time{})
	}
}

func (r *Recorder) reference(obj client.Object) (corev1.ObjectReference, bool) {
	ref, err := reference.GetReference(r.sink.client.Scheme(), obj)
	if err != nil {
		klog.ErrorS(err, "Cannot record an event", "object", klog.KObj(obj))
		return corev1.ObjectReference{}, false
	}
	ref.ResourceVersion = "" // One Event spans many versions.
	return *ref, true
}

func (r *Recorder) complete(rep report) report {
	rep.component = r.component
	if len(rep.message) > maxMessage {
		rep.message = strings.ToValidUTF8(rep.message[:maxMessage-len("...")], "") + "..."
	}
	return rep
}
