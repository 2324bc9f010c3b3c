// Package events is the platform's one recorder of Kubernetes Events.
//
// The recorder of client-go gives each object a budget of events and drops whatever comes after
// it, so a noisy operation silences its own result. This one tells chatter from outcomes. Chatter
// (Progress, Warning) is folded into one Event per reason. Outcomes (Success, Failure) are never
// dropped and have a queue of their own, which chatter cannot hold up.
package events

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/reference"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxMessage is the longest message that the events.k8s.io API allows.
const maxMessage = 1024

// A Recorder records the events of one component. Its methods never block.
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

// A report is one call to a Recorder.
type report struct {
	component, eventType, reason, message string
	outcome                               bool
}

func (r *Recorder) record(obj client.Object, rep report) {
	ref, err := reference.GetReference(r.sink.client.Scheme(), obj)
	if err != nil {
		klog.ErrorS(err, "Cannot record an event", "reason", rep.reason)
		return
	}
	ref.ResourceVersion = "" // One Event spans many versions.
	rep.component = r.component
	if len(rep.message) > maxMessage {
		rep.message = strings.ToValidUTF8(rep.message[:maxMessage-len("...")], "") + "..."
	}
	r.sink.add(*ref, rep)
}
