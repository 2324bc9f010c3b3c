// Package idling is what the router, the embedded node and the platform agree on about `oc idle`.
//
// Whoever sees traffic for an idle Service holds it, and records a NeedPods Event. The platform then
// scales the workloads up, and marks the Service as waking until it has a ready pod.
package idling

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// What `oc idle` writes, and the reason of the Event that asks for pods.
const (
	IdledAtAnnotation       = "idling.alpha.openshift.io/idled-at"
	UnidleTargetAnnotation  = "idling.alpha.openshift.io/unidle-targets"
	PreviousScaleAnnotation = "idling.alpha.openshift.io/previous-scale"
	NeedPodsReason          = "NeedPods"
)

// A Target is an entry of UnidleTargetAnnotation: a workload, and the replicas that it had.
type Target struct {
	APIVersion, Group, Kind, Name string
	Replicas                      int32
}

// WakingAnnotation holds the time at which a Service's workloads were scaled up.
const WakingAnnotation = "slipway.internal/waking"

// Idle reports whether a Service waits for traffic.
func Idle(service *corev1.Service) bool {
	return service.Annotations[IdledAtAnnotation] != ""
}

// Held reports whether traffic for a Service is to wait for a pod, and not be refused.
func Held(service *corev1.Service) bool {
	return Idle(service) || service.Annotations[WakingAnnotation] != ""
}

// Annotations returns those of a Service's annotations that this package reads.
func Annotations(service *corev1.Service) map[string]string {
	if !Held(service) {
		return nil
	}
	return map[string]string{
		IdledAtAnnotation: service.Annotations[IdledAtAnnotation],
		WakingAnnotation:  service.Annotations[WakingAnnotation],
	}
}

// EventName names the Event that wakes a Service. It differs for each time that the Service is idled.
func EventName(service *corev1.Service) string {
	sum := sha256.Sum256([]byte(string(service.UID) + service.Annotations[IdledAtAnnotation]))
	return fmt.Sprintf("%s.%x", service.Name, sum[:8])
}

// Wake asks for an idle Service's pods. Asking again does no harm.
func Wake(ctx context.Context, events corev1client.EventsGetter, service *corev1.Service, component string) error {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: EventName(service)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: service.Namespace, Name: service.Name, UID: service.UID},
		Source:         corev1.EventSource{Component: component},
		Type:           corev1.EventTypeNormal,
		Reason:         NeedPodsReason,
		Message:        "The idle service has traffic, which waits for its pods",
		Count:          1, FirstTimestamp: now, LastTimestamp: now,
	}

	_, err := events.Events(service.Namespace).Create(ctx, event, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("waking Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	return nil
}
