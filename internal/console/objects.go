package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/console/edit"
	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// ownPages give the paths of the resources, other than workloads, that have a page besides their YAML.
var ownPages = map[string]string{
	"pods": "pods", "secrets": "data/secrets", "configmaps": "data/configmaps",
	"buildconfigs.build.openshift.io": "buildconfigs", "builds.build.openshift.io": "builds",
	"serviceinstances.servicecatalog.k8s.io": "instances",
}

// pageOf returns the path of the page that says most about an object.
func (v *visit) pageOf(resource, name string) string {
	under := "objects/" + resource
	// Jobs and replica sets that another workload controls have no page of their own.
	if i := slices.IndexFunc(topology.Managed, func(k *topology.Kind) bool { return k.Resource == resource && k.Editable }); i >= 0 {
		under = topology.Managed[i].Path
	}
	if own, found := ownPages[resource]; found {
		under = own
	}
	return v.base() + "/" + under + "/" + url.PathEscape(name)
}

// emptyObject returns an object of a resource that projects hold, such as deployments.apps.
func (v *visit) emptyObject(resource string) (*unstructured.Unstructured, error) {
	named := schema.ParseGroupResource(resource)
	kinds, err := v.Mapper.KindsFor(named.WithVersion(""))
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	i := slices.IndexFunc(kinds, func(kind schema.GroupVersionKind) bool { return kind.Group == named.Group })
	if i < 0 {
		return nil, v.notFound()
	}

	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kinds[i])
	if namespaced, err := v.client.IsObjectNamespaced(obj); err != nil || !namespaced {
		return nil, v.notFound()
	}
	return obj, nil
}

func (v *visit) getObject(resource, name string) (*unstructured.Unstructured, error) {
	obj, err := v.emptyObject(resource)
	if err != nil {
		return nil, err
	}
	return obj, v.get(name, obj)
}

func (v *visit) objectsPage() error {
	g, err := v.graph()
	if err != nil {
		return err
	}
	return v.show("objects", "All objects", byKind(g.Nodes))
}

type yamlView struct {
	Kind, Resource, Back string
	// Text is the YAML in the editor, and Opened is the object that it was first made from.
	Text, Opened string
	Status       string
	// Current is the object as it is now, after a conflict.
	Current string
	// Deletable is false for the catalog's objects, which their own pages delete together with their bindings.
	Deletable bool
}

func yamlOf(value any) string {
	text, _ := yaml.Marshal(value) // It came from JSON.
	return string(text)
}

func (v *visit) yamlPage() error {
	resource := v.r.PathValue("resource")
	obj, err := v.getObject(resource, v.name)
	if err != nil {
		return err
	}
	editable := edit.Editable(obj)
	opened, err := editable.MarshalJSON()
	if err != nil {
		return err
	}

	view := yamlView{
		Kind: obj.GetKind(), Resource: resource, Back: v.pageOf(resource, v.name), Text: yamlOf(editable.Object),
		Opened: strings.TrimSpace(string(opened)), Deletable: !strings.HasSuffix(resource, ".servicecatalog.k8s.io"),
	}
	if strings.HasPrefix(view.Back, v.base()+"/objects/") {
		view.Back = v.base() + "/resources"
	}
	if status := obj.Object["status"]; status != nil {
		view.Status = yamlOf(status)
	}

	if v.sent() {
		current := view.Text
		view.Text, view.Opened = v.r.PostForm.Get("yaml"), v.r.PostForm.Get("opened")
		err := v.saveYAML(view)
		if err == nil {
			return v.goTo(view.Back)
		}
		if _, overtaken := errors.AsType[*edit.ConflictError](err); overtaken {
			view.Current, err = current, refusal(http.StatusConflict, "Nothing was saved: %v.", err)
		}
		v.refuse(err)
	}
	return v.show("yaml", v.name, view)
}

func (v *visit) saveYAML(view yamlView) error {
	opened := &unstructured.Unstructured{}
	if err := opened.UnmarshalJSON([]byte(view.Opened)); err != nil {
		return badRequest("The form is damaged: %v", err)
	}
	file, err := manifest.Read("text", strings.NewReader(view.Text))
	if err != nil {
		return badRequest("%v", err)
	}
	if len(file.Objects) != 1 {
		return badRequest("The text must hold exactly one object.")
	}

	return backoff.OnConflict(func() error {
		current, err := v.getObject(view.Resource, v.name)
		if err != nil {
			return err
		}
		patch, err := edit.Patch(opened, file.Objects[0].Unstructured, current)
		if _, overtaken := errors.AsType[*edit.ConflictError](err); overtaken {
			return err
		}
		if err != nil {
			return badRequest("Nothing was saved: %v.", err)
		}
		return v.client.Patch(v.ctx(), current, client.RawPatch(types.MergePatchType, patch), client.FieldValidation(metav1.FieldValidationStrict))
	})
}
