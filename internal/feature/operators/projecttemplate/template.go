// Package projecttemplate fills requested projects from the template that the cluster's configuration names.
package projecttemplate

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/openshift/api/annotations"
	configv1 "github.com/openshift/api/config/v1"
	projectv1 "github.com/openshift/api/project/v1"
	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/kube/apply"
)

// Apply adds the template's objects to a new project, and gives it the labels and annotations of the template's Project.
func Apply(ctx context.Context, c client.Client, ns *corev1.Namespace, requester string) error {
	name, objects, err := load(ctx, c, ns, requester)
	for i := 0; i < len(objects) && err == nil; i++ {
		if err = add(ctx, c, ns, objects[i].Unstructured); err != nil {
			err = fmt.Errorf("%s %s: %w", objects[i].GetKind(), objects[i].GetName(), err)
		}
	}
	return templateError(name, err)
}

// Check fails if a template is named that no project could be made from.
func Check(ctx context.Context, c client.Client) error {
	example := &corev1.Namespace{}
	example.Name = "example"
	name, _, err := load(ctx, c, example, "someone")
	return templateError(name, err)
}

func templateError(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("the project template %s/%s, named in %s: %w", kinds.ConfigNamespace, name, kinds.Project, err)
}

func load(ctx context.Context, c client.Client, ns *corev1.Namespace, requester string) (name string, objects []manifest.Object, err error) {
	var config configv1.Project
	if err := c.Get(ctx, kinds.Project.Key, &config); client.IgnoreNotFound(err) != nil {
		return "", nil, fmt.Errorf("reading %s: %w", kinds.Project, err)
	}
	if name = config.Spec.ProjectRequestTemplate.Name; name == "" {
		return "", nil, nil
	}

	var template templatev1.Template
	if err := c.Get(ctx, client.ObjectKey{Namespace: kinds.ConfigNamespace, Name: name}, &template); err != nil {
		return name, nil, err
	}
	objects, err = process(&template, ns, requester)
	return name, objects, err
}

func process(template *templatev1.Template, ns *corev1.Namespace, requester string) ([]manifest.Object, error) {
	given := map[string]string{
		"PROJECT_NAME":            ns.Name,
		"PROJECT_DISPLAYNAME":     ns.Annotations[annotations.OpenShiftDisplayName],
		"PROJECT_DESCRIPTION":     ns.Annotations[annotations.OpenShiftDescription],
		"PROJECT_ADMIN_USER":      requester,
		"PROJECT_REQUESTING_USER": requester,
	}
	maps.DeleteFunc(given, func(_, value string) bool { return value == "" })
	_ = templating.Set(template, given) // A template need not use them all.

	return templating.Objects(template)
}

func add(ctx context.Context, c client.Client, ns *corev1.Namespace, obj *unstructured.Unstructured) error {
	if kind := obj.GroupVersionKind(); kind.Kind == "Project" && kind.Group == projectv1.GroupName {
		before := ns.DeepCopy()
		ns = ns.DeepCopy()
		ns.Labels, ns.Annotations = labels.Merge(ns.Labels, obj.GetLabels()), labels.Merge(ns.Annotations, obj.GetAnnotations())
		return c.Patch(ctx, ns, client.MergeFrom(before))
	}
	// The requester chooses the parameters, so nothing is made outside the project.
	if namespaced, err := c.IsObjectNamespaced(obj); err != nil {
		return err
	} else if other := obj.GetNamespace(); !namespaced || other != "" && other != ns.Name {
		return errOutside
	}
	obj.SetNamespace(ns.Name)
	unstructured.RemoveNestedField(obj.Object, "metadata", "creationTimestamp")
	// An apply, because the usual template repeats the bindings that every project has.
	return apply.Force(ctx, c, "slipway-project-template", obj)
}

var errOutside = errors.New("would lie outside the project")
