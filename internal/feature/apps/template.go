package apps

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
)

// checkTemplate has the cluster check the pod template, by the dry run of a replication controller.
// The rules are then exactly those of the host's version, and the paths in its errors are the config's.
func (s strategy) checkTemplate(ctx context.Context, dc *appsv1.DeploymentConfig) field.ErrorList {
	trial := &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: dc.Name + "-0", Labels: dc.Labels},
		Spec:       corev1.ReplicationControllerSpec{Replicas: ptr.To[int32](0), Selector: dc.Spec.Selector, Template: trialTemplate(dc)},
	}
	_, err := s.kube.CoreV1().ReplicationControllers(dc.Namespace).Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	path := field.NewPath("spec", "template")
	var status *apierrors.StatusError
	switch {
	case err == nil, apierrors.IsAlreadyExists(err), apierrors.IsForbidden(err):
		// These come after validation. A full quota, say, is for the config's status to report.
		return nil
	case !errors.As(err, &status) || !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err):
		return field.ErrorList{field.InternalError(path, fmt.Errorf("the cluster could not check the pod template; try again: %w", err))}
	}
	var errs field.ErrorList
	if details := status.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			if strings.HasPrefix(cause.Field, path.String()) {
				kind := field.ErrorType(cause.Type)
				detail := strings.TrimPrefix(strings.TrimPrefix(cause.Message, kind.String()), ": ")
				errs = append(errs, &field.Error{Type: kind, Field: cause.Field, BadValue: field.OmitValueType{}, Detail: detail})
			}
		}
	}
	if len(errs) == 0 {
		errs = append(errs, field.Invalid(path, field.OmitValueType{}, status.ErrStatus.Message))
	}
	return errs
}

// trialTemplate is the pod template with stand-ins for the images that triggers supply.
func trialTemplate(dc *appsv1.DeploymentConfig) *corev1.PodTemplateSpec {
	template := dc.Spec.Template.DeepCopy()
	for c := range configs.Containers(&template.Spec) {
		c.Image = strings.TrimSpace(c.Image)
		if t := configs.TriggerFor(dc, c.Name); t != nil && c.Image == "" {
			c.Image = t.From.Name
		}
	}
	return template
}

// passOnWarnings shows the cluster's warnings, those of Pod Security among them, to the user on
// whose behalf it was asked.
type passOnWarnings struct{}

func (passOnWarnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	warning.AddWarning(ctx, "", text)
}
