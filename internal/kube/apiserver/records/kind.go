package records

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of object that is kept in records.
type Kind struct {
	schema.GroupVersionKind

	Namespaced bool
}

func (k Kind) recordKind() string { return k.Kind + "Record" }

// Records is the resource that holds the kind's records.
func (k Kind) Records() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: Group, Version: Version, Resource: strings.ToLower(k.recordKind()) + "s"}
}

// CRD defines the kind's records. Deleting it deletes every object of the
// kind, and with them whatever they own.
func (k Kind) CRD() *apiextensionsv1.CustomResourceDefinition {
	type props = apiextensionsv1.JSONSchemaProps
	scope := apiextensionsv1.ClusterScoped
	if k.Namespaced {
		scope = apiextensionsv1.NamespaceScoped
	}
	object := props{
		Type:     "object",
		Required: []string{"name", "uid", "data"},
		Properties: map[string]props{
			"name": {Type: "string", Description: "The object's name."},
			"uid":  {Type: "string", Description: "The object's UID."},
			"data": {Type: "string", Description: "The object as JSON."},
		},
	}
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: k.Records().GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: Group,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: k.recordKind(), Plural: k.Records().Resource},
			Scope: scope,
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &props{
					Type:        "object",
					Description: "Slipway's private storage for one " + k.Kind + " of " + k.Group + ". Work with that object instead.",
					Required:    []string{"object"},
					Properties:  map[string]props{"object": object},
				}},
			}},
		},
	}
}
