package rollout

import (
	"encoding/json"
	"strconv"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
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

// A Step is one write. It must fail if the object has changed since it was observed.
type Step struct {
	Verb Verb
	// Object is the object to create or delete, or the result of an update.
	Object client.Object
	// Before is the observed object that an update changes.
	Before client.Object
	// Tags are set before the write, which records that they were.
	Tags []*imagev1.ImageStreamTag
	// Key, if set, lets the API server refuse the step: the reason then goes into
	// Observed.Refusals under this key.
	Key string
	// Event is reported on the config once the write is made.
	Event Event
}

// An Event tells the config's users about a step. The end of a rollout is not one: see Outcomes.
type Event struct {
	// Type is corev1.EventTypeNormal or corev1.EventTypeWarning, or empty if there is nothing to tell.
	Type, Reason, Message string
}

func (s *Step) reporting(eventType, reason, message string) *Step {
	s.Event = Event{eventType, reason, message}
	return s
}

func update[T client.Object](before T, change func(T)) *Step {
	after, _ := before.DeepCopyObject().(T)
	change(after)
	return &Step{Verb: Update, Object: after, Before: before}
}

func remove(obj client.Object) *Step { return &Step{Verb: Delete, Object: obj} }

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
