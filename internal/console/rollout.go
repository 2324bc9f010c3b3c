package console

import (
	"encoding/json"
	"slices"
	"time"

	ocapps "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/image/trigger"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

func (v *visit) rollOut() error {
	switch {
	case v.kind == topology.Configs:
		return v.post(v.apiPath(ocapps.GroupVersion, "deploymentconfigs", "instantiate"), &ocapps.DeploymentRequest{Name: v.name, Latest: true, Force: true}, &ocapps.DeploymentConfig{})
	case v.kind == topology.CronJobs:
		return v.runNow()
	case !v.kind.Editable:
		return badRequest("This kind of app has no rollouts.")
	}

	return v.changeApp(func(a *topology.App) error {
		metav1.SetMetaDataAnnotation(&a.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
		return refusePaused(a)
	})
}

func refusePaused(a *topology.App) error {
	if d, isDeployment := a.Object.(*appsv1.Deployment); isDeployment && d.Spec.Paused {
		return badRequest("Rollouts are paused. Resume them first.")
	}
	return nil
}

// runNow makes a job as `oc create job --from` does.
func (v *visit) runNow() error {
	cron := &batchv1.CronJob{}
	if err := v.get(v.name, cron); err != nil {
		return err
	}

	from := cron.Spec.JobTemplate
	return v.client.Create(v.ctx(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v.project, GenerateName: v.name + "-", Labels: from.Labels,
			Annotations:     labels.Merge(from.Annotations, labels.Set{"cronjob.kubernetes.io/instantiate": "manual"}),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(cron, batchv1.SchemeGroupVersion.WithKind("CronJob"))},
		},
		Spec: from.Spec,
	})
}

// rollBack restores an earlier pod template, but keeps the app's bindings as they are now.
func (v *visit) rollBack() error {
	number, err := v.number("revision")
	if err != nil {
		return err
	}
	if v.kind == topology.Configs {
		return backoff.OnConflict(func() error { return v.rollBackConfig(int64(number)) })
	}

	_, app, err := v.thisApp()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(app.Revisions, func(r topology.Revision) bool { return r.Restorable && r.Number == int64(number) })
	if i < 0 {
		return badRequest("That revision no longer exists.")
	}

	return v.changeApp(func(a *topology.App) error {
		restored := app.Revisions[i].Template.DeepCopy()
		delete(restored.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		if err := binding.Carry(v.ctx(), v.client, v.project, a.Template, restored); err != nil {
			return err
		}

		// An image trigger would at once put the newer image back.
		sameImage := func(x, y corev1.Container) bool { return x.Image == y.Image }
		if !slices.EqualFunc(a.Template.Spec.Containers, restored.Spec.Containers, sameImage) {
			if err := pauseTriggers(a.Object, true); err != nil {
				return err
			}
		}
		*a.Template = *restored
		return refusePaused(a)
	})
}

func (v *visit) rollBackConfig(revision int64) error {
	current, restored := &ocapps.DeploymentConfig{}, &ocapps.DeploymentConfig{}
	if err := v.get(v.name, current); err != nil {
		return err
	}
	request := &ocapps.DeploymentConfigRollback{Name: v.name, Spec: ocapps.DeploymentConfigRollbackSpec{Revision: revision, IncludeTemplate: true}}
	if err := v.post(v.apiPath(ocapps.GroupVersion, "deploymentconfigs", "rollback"), request, restored); err != nil {
		return err
	}

	if err := binding.Carry(v.ctx(), v.client, v.project, current.Spec.Template, restored.Spec.Template); err != nil {
		return err
	}
	restored.ResourceVersion = current.ResourceVersion
	return v.client.Update(v.ctx(), restored)
}

func (v *visit) resume() error {
	return v.changeApp(func(a *topology.App) error {
		switch obj := a.Object.(type) {
		case *ocapps.DeploymentConfig:
			obj.Spec.Paused = false
		case *appsv1.Deployment:
			obj.Spec.Paused = false
		case *batchv1.CronJob:
			obj.Spec.Suspend = new(false)
		default:
			return badRequest("This kind of app cannot be paused.")
		}
		return nil
	})
}

func (v *visit) followImages() error {
	return v.changeApp(func(a *topology.App) error { return pauseTriggers(a.Object, false) })
}

// pauseTriggers turns all of an app's image triggers off or on.
func pauseTriggers(obj client.Object, paused bool) error {
	if dc, isConfig := obj.(*ocapps.DeploymentConfig); isConfig {
		for _, t := range dc.Spec.Triggers {
			if t.ImageChangeParams != nil {
				t.ImageChangeParams.Automatic = !paused
			}
		}
		return nil
	}

	_, _, triggers, err := trigger.CalculateAnnotationTriggers(obj, "")
	if err != nil || len(triggers) == 0 {
		return err
	}
	for i := range triggers {
		triggers[i].Paused = paused
	}
	encoded, err := json.Marshal(triggers)
	obj.GetAnnotations()[trigger.TriggerAnnotationKey] = string(encoded)
	return err
}
