package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsserialization"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
)

// ConfigLabel ties a replication controller to the config of that name.
const ConfigLabel = appsv1.DeploymentConfigAnnotation

// Kind is what the owner reference of a revision names.
var Kind = appsv1.GroupVersion.WithKind("DeploymentConfig")

// A Revision is one version of a config, kept as a replication controller.
type Revision struct {
	*corev1.ReplicationController
	Number int64
}

// History returns the revisions that a config owns, oldest first.
func History(dc *appsv1.DeploymentConfig, controllers []corev1.ReplicationController) []*Revision {
	var history []*Revision
	for i := range controllers {
		if rc := &controllers[i]; metav1.IsControlledBy(rc, dc) && belongs(dc, rc) {
			history = append(history, &Revision{rc, appsutil.DeploymentVersionFor(rc)})
		}
	}
	slices.SortFunc(history, func(a, b *Revision) int { return cmp.Compare(a.Number, b.Number) })
	return history
}

// Highest returns the config's highest version, counting the revisions that it has yet to adopt, and
// the config that the version was made from, if that is known.
func Highest(dc *appsv1.DeploymentConfig, controllers []corev1.ReplicationController) (int64, *appsv1.DeploymentConfig) {
	version := dc.Status.LatestVersion
	var made *appsv1.DeploymentConfig
	for i := range controllers {
		rc := &controllers[i]
		r := Revision{rc, appsutil.DeploymentVersionFor(rc)}
		if belongs(dc, rc) && (metav1.GetControllerOf(rc) == nil || metav1.IsControlledBy(rc, dc)) && r.Number >= version {
			version = r.Number
			made, _ = r.Config()
		}
	}
	return version, made
}

// belongs reports whether a controller has the marks of one of the config's revisions.
func belongs(dc *appsv1.DeploymentConfig, rc *corev1.ReplicationController) bool {
	number := appsutil.DeploymentVersionFor(rc)
	return rc.DeletionTimestamp == nil && rc.Labels[ConfigLabel] == dc.Name &&
		number > 0 && rc.Name == appsutil.DeploymentNameForConfigVersion(dc.Name, number)
}

// NewController returns the replication controller for the config's latest version, without pods.
func NewController(dc *appsv1.DeploymentConfig) (*corev1.ReplicationController, error) {
	snapshot := dc.DeepCopy()
	snapshot.ManagedFields = nil
	snapshot.Status = appsv1.DeploymentConfigStatus{LatestVersion: dc.Status.LatestVersion, Details: dc.Status.Details}
	rc, err := appsutil.MakeDeployment(snapshot)
	if err != nil {
		return nil, fmt.Errorf("encoding deployment config %q: %w", dc.Name, err)
	}
	for c := range configs.Containers(&rc.Spec.Template.Spec) {
		c.Image = strings.TrimSpace(c.Image)
	}
	return rc, nil
}

// Config returns the config as it was when the revision was made. Anyone who may edit the
// replication controller may have edited it since, so it is checked anew.
func (r *Revision) Config() (*appsv1.DeploymentConfig, error) {
	dc, err := appsserialization.DecodeDeploymentConfig(r.ReplicationController)
	if err == nil {
		dc.Namespace = r.Namespace
		configs.SetDefaults(dc)
		err = configs.Validate(dc).ToAggregate()
	}
	if err != nil {
		return nil, fmt.Errorf("the config stored on %s is unreadable: %w", r.Name, err)
	}
	return dc, nil
}

// Phase is how far the revision's rollout has come.
func (r *Revision) Phase() appsv1.DeploymentStatus {
	return appsv1.DeploymentStatus(r.Annotations[appsv1.DeploymentStatusAnnotation])
}

// Complete reports whether the rollout succeeded.
func (r *Revision) Complete() bool { return r.Phase() == appsv1.DeploymentStatusComplete }

// Failed reports whether the rollout failed or was cancelled.
func (r *Revision) Failed() bool { return r.Phase() == appsv1.DeploymentStatusFailed }

// Finished reports whether the rollout is over, one way or the other.
func (r *Revision) Finished() bool { return r.Complete() || r.Failed() }

// Owns reports whether a pod is one of the revision's: the app's, a hook's or a custom deployer's.
func (r *Revision) Owns(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == r.UID })
}

func (r *Revision) cancelled() bool { return appsutil.IsDeploymentCancelled(r.ReplicationController) }

// delegated reports whether somebody else carries out the rollout and sets its phase.
func (r *Revision) delegated() bool {
	return r.Annotations[appsutil.DeploymentIgnorePodAnnotation] == "true"
}

// reason is why the rollout started or, once it has failed, why it failed.
func (r *Revision) reason() string { return r.Annotations[appsv1.DeploymentStatusReasonAnnotation] }

func (r *Revision) replicas() int32 { return ptr.Deref(r.Spec.Replicas, 1) }

// available counts the available pods that are meant to stay.
func (r *Revision) available() int32 { return min(r.Status.AvailableReplicas, r.replicas()) }

// counted reports whether the controller's status answers its present spec.
func (r *Revision) counted() bool { return r.Status.ObservedGeneration >= r.Generation }
