// Package kinds defines the configuration and operator resources.
//
// A schema here lists exactly the fields that Slipway acts on. The rest of OpenShift's fields are
// stored, so that its manifests apply, and whoever sets one is warned.
package kinds

import (
	"encoding/json"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const createOnly = "release.openshift.io/create-only"

// Kind is one resource.
type Kind struct {
	Group, Name, Plural string
	// Key names the one object of the kind. It is empty if there are many.
	Key client.ObjectKey

	about      string
	shortNames []string
	spec       fields
	// initial is the spec that the object is shipped with.
	initial map[string]any
	columns []column
}

type (
	property = apiextensionsv1.JSONSchemaProps
	fields   = map[string]property
	column   = apiextensionsv1.CustomResourceColumnDefinition
)

// All returns every kind.
func All() []*Kind {
	return append([]*Kind{
		Image, APIServer, Ingress, Network, Project, ClusterVersion, ClusterOperator,
		Infrastructure, DNS, Authentication, OAuth, Console, FeatureGate, Proxy,
	}, Operators()...)
}

// GVK returns the kind's full name.
func (k *Kind) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: "v1", Kind: k.Name}
}

// String is how oc would name the kind's object.
func (k *Kind) String() string { return k.Plural + "." + k.Group + "/" + k.Key.Name }

// Empty returns the kind's object with nothing but its name.
func (k *Kind) Empty() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(k.GVK())
	obj.SetNamespace(k.Key.Namespace)
	obj.SetName(k.Key.Name)
	return obj
}

// Default returns the kind's object as it is shipped.
func (k *Kind) Default() *unstructured.Unstructured {
	obj := k.Empty()
	obj.SetAnnotations(map[string]string{createOnly: "true"})
	obj.Object["spec"] = map[string]any{}
	if k.initial != nil {
		obj.Object["spec"] = runtime.DeepCopyJSON(k.initial)
	}
	return obj
}

// crd has no CEL rules, which are slow to install and large in kube-apiserver. The webhook does their work.
func (k *Kind) crd() *apiextensionsv1.CustomResourceDefinition {
	root := property{Type: "object", Description: k.about, Properties: fields{
		"spec":   object("What the administrator asks for.", k.spec),
		"status": object("What the platform reports.", nil),
	}}
	if k.Key.Name != "" {
		root.Properties["metadata"] = property{Type: "object", Properties: fields{"name": choice("", k.Key.Name)}}
	}
	scope := apiextensionsv1.ClusterScoped
	if k.Key.Namespace != "" {
		scope = apiextensionsv1.NamespaceScoped
	}
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: k.Plural + "." + k.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: k.Group, Scope: scope,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: k.Name, ListKind: k.Name + "List", Plural: k.Plural, Singular: strings.ToLower(k.Name), ShortNames: k.shortNames,
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
				Subresources:             &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				AdditionalPrinterColumns: k.columns,
			}},
		},
	}
}

func object(about string, known fields) property {
	return property{Type: "object", Description: about, Properties: known, XPreserveUnknownFields: new(true)}
}

// opaque is an object whose fields someone else checks.
func opaque(about string) property {
	p := object(about, nil)
	p.Nullable = true
	return p
}

func text(about string) property { return property{Type: "string", Description: about} }

func choice(about string, values ...string) property {
	p := text(about)
	for _, value := range values {
		raw, _ := json.Marshal(value)
		p.Enum = append(p.Enum, apiextensionsv1.JSON{Raw: raw})
	}
	return p
}

func list(about string, item property) property {
	return property{Type: "array", Description: about, Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

func required(p property, names ...string) property {
	p.Required = names
	return p
}

func conditionColumn(name, condition, field string) column {
	c := column{Name: name, Type: "string", JSONPath: `.status.conditions[?(@.type=="` + condition + `")].` + field}
	if field == "lastTransitionTime" {
		c.Type = "date"
	}
	return c
}

func healthColumns(first column) []column {
	return []column{
		first,
		conditionColumn("Available", "Available", "status"),
		conditionColumn("Progressing", "Progressing", "status"),
		conditionColumn("Degraded", "Degraded", "status"),
		conditionColumn("Since", "Available", "lastTransitionTime"),
		conditionColumn("Message", "Degraded", "message"),
	}
}
