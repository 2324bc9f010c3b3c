// Package volumes is the embedded cluster's storage class: each claim gets a
// folder on the node's disk, which is deleted with its volume.
package volumes

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/kube/events"
)

const (
	// name is the provisioner that storage classes ask for, and its finalizer.
	name = "slipway.io/local-disk"

	wantedProvisioner = "volume.kubernetes.io/storage-provisioner"
)

// Disk is where the volumes are.
type Disk struct {
	// Dir is their folder as this process sees it, and NodeDir as the kubelet does.
	Dir, NodeDir string
	Node         string
}

type provisioner struct {
	Disk
	client client.Client
	events *events.Recorder
}

// Run provisions and reclaims volumes until ctx ends.
func Run(ctx context.Context, config *rest.Config, disk Disk) error {
	mgr, err := manager.New(config, manager.Options{
		Metrics: metrics.Options{BindAddress: "0"},
		// A run that follows a failed one uses the controllers' names again.
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	sink := events.NewSink(mgr.GetClient())
	p := provisioner{disk, mgr.GetClient(), sink.For(name)}
	err = errors.Join(
		mgr.Add(sink),
		builder.ControllerManagedBy(mgr).For(&corev1.PersistentVolumeClaim{}).Complete(reconcile.AsReconciler(p.client, claims{p})),
		builder.ControllerManagedBy(mgr).For(&corev1.PersistentVolume{}).Complete(reconcile.AsReconciler(p.client, released{p})),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

type claims struct{ provisioner }

// Reconcile gives a waiting claim its volume.
func (p claims) Reconcile(ctx context.Context, claim *corev1.PersistentVolumeClaim) (reconcile.Result, error) {
	if claim.Annotations[wantedProvisioner] != name || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	var class storagev1.StorageClass
	if err := p.client.Get(ctx, client.ObjectKey{Name: ptr.Deref(claim.Spec.StorageClassName, "")}, &class); err != nil {
		return reconcile.Result{}, err
	}
	if problem := unsupported(claim, &class); problem != "" {
		p.events.Warning(claim, "ProvisioningFailed", problem)
		return reconcile.Result{}, nil
	}
	volume := p.volumeFor(claim, &class)
	folder := filepath.Join(p.Dir, volume.Name)
	// Any user may write, since a pod may run as any. The parent keeps the host's users out.
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.Chmod(folder, 0o777)); err != nil {
		p.events.Warning(claim, "ProvisioningFailed", err.Error())
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, client.IgnoreAlreadyExists(p.client.Create(ctx, volume))
}

func unsupported(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) string {
	switch {
	case ptr.Deref(claim.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		return "local disk volumes are folders; remove volumeMode: Block"
	case claim.Spec.DataSourceRef != nil:
		return "local disk volumes start empty; remove dataSource"
	case claim.Spec.Selector != nil:
		return "a claim with a selector waits for a matching volume; remove the selector to get a new one"
	case len(class.Parameters) > 0 || len(class.MountOptions) > 0:
		return "local disk volumes take no parameters or mountOptions; remove them from the storage class " + class.Name
	}
	return ""
}

func (p provisioner) volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	volumeName := "pvc-" + string(claim.UID)
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{p.Node}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        volumeName,
			Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": name},
			Finalizers:  []string{name},
		},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:                   claim.Spec.AccessModes,
			Capacity:                      claim.Spec.Resources.Requests,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: filepath.Join(p.NodeDir, volumeName)}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		},
	}
}

type released struct{ provisioner }

// Reconcile deletes a volume whose claim is gone, and its folder, unless it is to be retained.
func (p released) Reconcile(ctx context.Context, volume *corev1.PersistentVolume) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(volume, name) || volume.Status.Phase == corev1.VolumeBound {
		return reconcile.Result{}, nil
	}
	discard := volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if volume.DeletionTimestamp == nil {
		if discard && volume.Status.Phase == corev1.VolumeReleased {
			unchanged := client.Preconditions{ResourceVersion: &volume.ResourceVersion}
			return reconcile.Result{}, client.IgnoreNotFound(p.client.Delete(ctx, volume, unchanged))
		}
		return reconcile.Result{}, nil
	}
	if discard {
		if err := os.RemoveAll(filepath.Join(p.Dir, volume.Name)); err != nil {
			p.events.Warning(volume, "VolumeFailedDelete", err.Error())
			return reconcile.Result{}, err
		}
	}
	controllerutil.RemoveFinalizer(volume, name)
	return reconcile.Result{}, client.IgnoreNotFound(p.client.Update(ctx, volume))
}
