// Package projecttemplate fills requested projects from the template that the cluster's configuration names.
package projecttemplate

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand"

	"github.com/openshift/api/annotations"
	configv1 "github.com/openshift/api/config/v1"
	projectv1 "github.com/openshift/api/project/v1"
	templatev1 "github.com/openshift/api/template/v1"
	"github.com/openshift/library-go/pkg/template/generator"
	"github.com/openshift/library-go/pkg/template/templateprocessing"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

// Furnish adds the template's objects to a new project, and gives it the labels and annotations of the template's Project.
func Furnish(ctx context.Context, c client.Client, ns *corev1.Namespace, requester string) error {
	name, objects, err := load(ctx, c, ns, requester)
	for i := 0; i < len(objects) && err == nil; i++ {
		if err = add(ctx, c, ns, objects[i]); err != nil {
			err = fmt.Errorf("%s %s: %w", objects[i].GetKind(), objects[i].GetName(), err)
		}
	}
	return about(name, err)
}

// Check fails if a template is named that no project could be made from.
func Check(ctx context.Context, c client.Client) error {
	example := &corev1.Namespace{}
	example.Name = "example"
	name, _, err := load(ctx, c, example, "someone")
	return about(name, err)
}

func about(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("the project template %s/%s, named in %s: %w", kinds.ConfigNamespace, name, kinds.Project, err)
}

func load(ctx context.Context, c client.Client, ns *corev1.Namespace, requester string) (name string, objects []*unstructured.Unstructured, err error) {
	var config configv1.Project
	if err := c.Get(ctx, kinds.Project.Key, &config); client.IgnoreNotFound(err) != nil {
		return "", nil, fmt.Errorf("reading %s: %w", kinds.Project, err)
	}
	if name = config.Spec.ProjectRequestTemplate.Name; name == "" {
		return "", nil, nil
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(templatev1.GroupVersion.WithKind("Template"))
	var template templatev1.Template
	if err = c.Get(ctx, client.ObjectKey{Namespace: kinds.ConfigNamespace, Name: name}, stored); err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &template)
	}
	if err == nil {
		objects, err = process(&template, ns, requester)
	}
	return name, objects, err
}

func process(template *templatev1.Template, ns *corev1.Namespace, requester string) ([]*unstructured.Unstructured, error) {
	given := map[string]string{
		"PROJECT_NAME":            ns.Name,
		"PROJECT_DISPLAYNAME":     ns.Annotations[annotations.OpenShiftDisplayName],
		"PROJECT_DESCRIPTION":     ns.Annotations[annotations.OpenShiftDescription],
		"PROJECT_ADMIN_USER":      requester,
		"PROJECT_REQUESTING_USER": requester,
	}
	for i, parameter := range template.Parameters {
		if value := given[parameter.Name]; value != "" {
			template.Parameters[i].Value = value
		}
	}
	generators := map[string]generator.Generator{"expression": generator.NewExpressionValueGenerator(rand.New(secure{}))}
	if errs := templateprocessing.NewProcessor(generators).Process(template); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var objects []*unstructured.Unstructured
	for _, item := range template.Objects {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item.Object)
		if err != nil {
			return nil, err
		}
		objects = append(objects, &unstructured.Unstructured{Object: fields})
	}
	return objects, nil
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
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("slipway-project-template"), client.ForceOwnership)
}

var errOutside = errors.New("would lie outside the project")

// secure makes generated passwords unguessable.
type secure struct{}

func (secure) Seed(int64) {}

func (secure) Int63() int64 {
	var bytes [8]byte
	_, _ = cryptorand.Read(bytes[:])
	return int64(binary.BigEndian.Uint64(bytes[:]) >> 1)
}
