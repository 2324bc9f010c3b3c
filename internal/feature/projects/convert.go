package projects

import (
	"errors"

	"github.com/google/uuid"
	"github.com/openshift/api/annotations"
	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

var projectResource = projectv1.Resource("projects")

var table = apiserver.Table(
	apiserver.Column[*projectv1.Project]{Name: "Display Name", Description: "The project's name for people.", Value: func(p *projectv1.Project) any {
		return p.Annotations[annotations.OpenShiftDisplayName]
	}},
	apiserver.Column[*projectv1.Project]{Name: "Status", Description: "Active or Terminating.", Value: func(p *projectv1.Project) any {
		return string(p.Status.Phase)
	}},
)

// projectOf presents a namespace as a project. The garbage collector watches
// both and takes a UID for one object, so the project has a UID of its own,
// and leaves the namespace's owners and finalizers to the namespace.
func projectOf(ns *corev1.Namespace) *projectv1.Project {
	ns = ns.DeepCopy()
	project := &projectv1.Project{
		ObjectMeta: ns.ObjectMeta,
		Spec:       projectv1.ProjectSpec{Finalizers: ns.Spec.Finalizers},
		Status:     projectv1.ProjectStatus{Phase: ns.Status.Phase, Conditions: ns.Status.Conditions},
	}
	project.OwnerReferences, project.Finalizers, project.ManagedFields = nil, nil, nil
	if ns.UID != "" {
		project.UID = types.UID(uuid.NewSHA1(uuid.NameSpaceOID, []byte(ns.UID)).String())
	}
	return project
}

// projectError rewords the cluster's answer about a namespace.
func projectError(err error, name string) error {
	switch {
	case apierrors.IsNotFound(err):
		return apierrors.NewNotFound(projectResource, name)
	case apierrors.IsAlreadyExists(err):
		return apierrors.NewAlreadyExists(projectResource, name)
	case apierrors.IsConflict(err):
		return modified(name)
	}
	return err
}

func modified(name string) error {
	return apierrors.NewConflict(projectResource, name, errors.New("the project has changed; read it again and retry"))
}
