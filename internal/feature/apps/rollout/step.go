package rollout

import (
	"encoding/json"
	"strconv"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Verb is the kind of write that a step makes.
type Verb int

// The kinds of write.
const (
	Create Verb = iota + 1
	Update
	UpdateStatus
	Delete
)

// Object is a Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Step is one write. It must fail if the object has changed since it was observed.
type Step struct {
	Verb Verb
	// Object is the object to create or delete, or the result of an update.
	Object Object
	// Before is the observed object that an update changes.
	Before Object
	// Tags are set before the write, which records that they were.
	Tags []*imagev1.ImageStreamTag
	// Key, if set, lets the API server refuse the step: the reason then goes into
	// Observed.Refusals under this key.
	Key string
	// Event is reported on the config once the write is made.
	Event Event
}

// An Event tells the config's users about a step.
type Event struct {
	Kind            EventKind
	Reason, Message string
}

// EventKind says whether an event is good news. The end of a rollout is none of these: see Outcomes.
type EventKind int

// The kinds of event.
const (
	Progress EventKind = iota + 1
	Warning
)

func (s *Step) reporting(kind EventKind, reason, message string) *Step {
	s.Event = Event{kind, reason, message}
	return s
}

func update[T Object](before T, change func(T)) *Step {
	after, _ := before.DeepCopyObject().(T)
	change(after)
	return &Step{Verb: Update, Object: after, Before: before}
}

func remove(obj Object) *Step { return &Step{Verb: Delete, Object: obj} }

// draft is a revision that is being changed.
type draft struct {
	*corev1.ReplicationController
	Record
}

func (r *Revision) edit(change func(*draft)) *Step {
	return update(r.ReplicationController, func(rc *corev1.ReplicationController) {
		d := draft{rc, r.Record()}
		change(&d)
		if encoded, err := json.Marshal(d.Record); err == nil && len(d.Story) > 0 {
			rc.Annotations[recordAnnotation] = string(encoded)
		}
	})
}

func (r *Revision) scale(replicas int32) *Step {
	return r.edit(func(d *draft) { d.scale(replicas) })
}

func (d *draft) scale(replicas int32) {
	d.Spec.Replicas = &replicas
	d.Annotations[appsutil.DeploymentReplicasAnnotation] = strconv.Itoa(int(replicas))
}

func (d *draft) setPhase(phase appsv1.DeploymentStatus) {
	d.Annotations[appsv1.DeploymentStatusAnnotation] = string(phase)
}
