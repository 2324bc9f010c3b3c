// Package sandbox runs one action of a bundle in a namespace of its own, and takes all of that away again.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
)

const (
	// BrokerLabel, on all that a broker makes, is that broker's namespace. InstanceLabel is the key of the record.
	BrokerLabel   = "slipway.internal/bundle-broker"
	InstanceLabel = "slipway.internal/bundle-instance"

	podLabel  = "bundle-pod-name"
	container = "apb"
	// lostAfter is how long the deletion of a sandbox waits for its node.
	lostAfter = time.Minute
)

// Sandboxes makes and removes one broker's sandboxes.
type Sandboxes struct {
	// Client reads live.
	Client   client.Client
	Kube     kubernetes.Interface
	Config   *rest.Config
	Settings config.Store
}

// New names the sandbox for an operation.
func New(inst *record.Instance, op *record.Operation) *record.Sandbox {
	return &record.Sandbox{
		Namespace: fmt.Sprintf("%s-%.4s-%s", inst.Bundle.Class, op.Action, rand.String(5)), Pod: "bundle-" + uuid.NewString(),
		Operation: op.ID, Project: inst.Project, ImageProject: inst.Bundle.Project, Phase: record.Building, Since: time.Now(),
	}
}

func (s Sandboxes) labels(inst *record.Instance) map[string]string {
	return map[string]string{BrokerLabel: s.Settings.Namespace, InstanceLabel: record.Key(inst.ID)}
}

// Revoke takes from a sandbox all its rights, and its way into the project.
func (s Sandboxes) Revoke(ctx context.Context, inst *record.Instance) error {
	box := inst.Sandbox
	its := client.MatchingLabels{podLabel: box.Pod}
	failures := []error{
		s.setCleaner(ctx, inst, nil),
		s.Client.DeleteAllOf(ctx, &networkingv1.NetworkPolicy{}, client.InNamespace(box.Project), its),
	}
	for _, namespace := range []string{box.Project, box.ImageProject, box.Namespace} {
		if namespace != "" {
			failures = append(failures, s.Client.DeleteAllOf(ctx, &rbacv1.RoleBinding{}, client.InNamespace(namespace), its))
		}
	}
	// The bundle could have taken the label off, to keep its rights.
	binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: box.Project, Name: box.Pod}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: box.Namespace, Name: box.Pod}}
	return errors.Join(append(failures, client.IgnoreNotFound(s.Client.Delete(ctx, binding)), client.IgnoreNotFound(s.Client.Delete(ctx, account)))...)
}

// stop ends a pod that is still there.
func (s Sandboxes) stop(ctx context.Context, box *record.Sandbox, graceSeconds int64) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: box.Namespace, Name: box.Pod}}
	return client.IgnoreNotFound(s.Client.Delete(ctx, pod, client.GracePeriodSeconds(graceSeconds)))
}

// Remove deletes a sandbox's namespace, and reports whether it is no more.
func (s Sandboxes) Remove(ctx context.Context, box *record.Sandbox) (gone bool, err error) {
	namespace := &corev1.Namespace{}
	switch err := s.Client.Get(ctx, client.ObjectKey{Name: box.Namespace}, namespace); {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, err
	case namespace.Labels[podLabel] != box.Pod:
		return true, nil // It is someone else's, of the same name.
	case namespace.DeletionTimestamp != nil && time.Since(namespace.DeletionTimestamp.Time) > lostAfter:
		// A node that is dead never confirms the end of its pod, which has no rights any more.
		return false, s.stop(ctx, box, 0)
	case namespace.DeletionTimestamp != nil:
		return false, nil
	}
	// Kubernetes takes a second round for a namespace in which it finds a pod.
	return false, errors.Join(s.stop(ctx, box, 1), client.IgnoreNotFound(s.Client.Delete(ctx, namespace, client.Preconditions{UID: &namespace.UID})))
}

// A ProjectPhase is the condition of an instance's project.
type ProjectPhase int

// The phases. A project that was made again under the same name is Gone.
const (
	Live ProjectPhase = iota
	Terminating
	Gone
)

// ProjectPhase returns the condition of an instance's project.
func (s Sandboxes) ProjectPhase(ctx context.Context, inst *record.Instance) (ProjectPhase, error) {
	project := &corev1.Namespace{}
	switch err := s.Client.Get(ctx, client.ObjectKey{Name: inst.Project}, project); {
	case err != nil || project.UID != inst.ProjectUID:
		return Gone, client.IgnoreNotFound(err)
	case project.DeletionTimestamp != nil:
		return Terminating, nil
	}
	return Live, nil
}
