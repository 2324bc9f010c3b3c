package apiserver

import (
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/common"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

// Group declares an API group. It holds only what is known without a cluster,
// from which the group's manifests follow; Server.Install gives it its resources.
type Group struct {
	Version schema.GroupVersion
	// AddToScheme registers the group's types and their defaulting functions.
	AddToScheme func(*runtime.Scheme) error
	// Stored lists the kinds that are kept in records.
	Stored []Stored
	// Definitions describes the group's kinds in OpenAPI, if they are not OpenShift's.
	Definitions common.GetOpenAPIDefinitions
}

// Stored names a kind that is kept in records.
type Stored struct {
	Kind       string
	Namespaced bool
}

// RecordKinds returns the kinds of record that the group needs.
func (g *Group) RecordKinds() []records.Kind {
	kinds := make([]records.Kind, len(g.Stored))
	for i, s := range g.Stored {
		kinds[i] = records.Kind{GroupVersionKind: g.Version.WithKind(s.Kind), Namespaced: s.Namespaced}
	}
	return kinds
}

// baseScheme knows the types that every API shares.
func baseScheme() *runtime.Scheme {
	scheme, core := runtime.NewScheme(), schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, core)
	scheme.AddUnversionedTypes(core, &metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	return scheme
}

func (g *Group) newScheme() (*runtime.Scheme, error) {
	scheme := baseScheme()
	if err := g.AddToScheme(scheme); err != nil {
		return nil, fmt.Errorf("registering the types of %s: %w", g.Version, err)
	}
	scheme.AddKnownTypes(autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
	return scheme, scheme.SetVersionPriority(g.Version)
}

// addInternalVersion lets each type be its own internal version. Every group
// has one version, so there is nothing to convert.
func addInternalVersion(scheme *runtime.Scheme, gv schema.GroupVersion) error {
	internal := schema.GroupVersion{Group: gv.Group, Version: runtime.APIVersionInternal}
	for kind := range scheme.KnownTypes(gv) {
		if scheme.Recognizes(internal.WithKind(kind)) {
			continue
		}
		obj, err := scheme.New(gv.WithKind(kind))
		if err != nil {
			return err
		}
		scheme.AddKnownTypeWithName(internal.WithKind(kind), obj)
	}
	return nil
}
