package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	templatev1 "github.com/openshift/api/template/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/templating"
)

// maxObjects limits what is added at once.
const maxObjects = 1000

func (v *visit) addFromYAML() error {
	f := form.Of(
		&form.Field{ID: "yaml", Title: "YAML or JSON", Control: form.Code, Help: "Any number of objects, separated by ---."},
		&form.Field{ID: "file", Title: "Or a file", Control: form.File},
	)

	p := formPage{Icon: "yaml", Intro: "Create objects in " + v.project + ". If one is refused, none is added.", Verb: "Create", Back: v.base(), Form: f}
	return v.serveForm("Add from YAML", p, func() error {
		pasted, err := manifest.Read("text", strings.NewReader(f.Field("yaml").Value))
		f.Check("yaml", err)
		uploaded, err := v.uploaded("file")
		f.Check("file", err)
		if !f.OK() {
			return nil
		}

		objects := slices.Concat(pasted.Objects, uploaded.Objects)
		if len(objects) == 0 {
			f.Check("yaml", errors.New("paste at least one object, or choose a file that has one"))
			return nil
		}
		return v.createManifests(objects, "", slices.Concat(pasted.Warnings, uploaded.Warnings))
	})
}

func (v *visit) uploaded(field string) (*manifest.File, error) {
	file, header, err := v.r.FormFile(field)
	if errors.Is(err, http.ErrMissingFile) || errors.Is(err, http.ErrNotMultipart) {
		return &manifest.File{}, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return manifest.Read(header.Filename, file)
}

// An objectLink leads to the page of an object.
type objectLink struct{ Kind, Name, Path string }

// createManifests creates objects in the project, and shows what it has made.
func (v *visit) createManifests(manifests []manifest.Object, message string, warnings []string) error {
	if len(manifests) > maxObjects {
		return badRequest("These are %d objects, and the console adds at most %d at once.", len(manifests), maxObjects)
	}
	var objects []client.Object
	for _, m := range manifests {
		if namespace := m.GetNamespace(); namespace != "" && namespace != v.project {
			return badRequest("Nothing was added, because %s %s is for the project %s, and this is %s.", m.GetKind(), m.GetName(), namespace, v.project)
		}
		m.SetNamespace(v.project) // The client leaves it out for a cluster-wide kind.
		m.SetResourceVersion("")  // It may have been copied from a live object.
		objects = append(objects, m.Unstructured)
	}

	err := v.createAll(objects)
	if meta.IsNoMatchError(err) {
		return badRequest("%v", err)
	}
	if err != nil {
		return err
	}

	var links []objectLink
	for _, m := range manifests {
		link, kind := objectLink{Kind: m.GetKind(), Name: m.GetName()}, m.GroupVersionKind()
		if mapping, err := v.Mapper.RESTMapping(kind.GroupKind(), kind.Version); err == nil && m.GetNamespace() != "" {
			link.Path = v.pageOf(mapping.Resource.GroupResource().String(), link.Name)
		}
		links = append(links, link)
	}
	return v.show("added", "Added to "+v.project, struct {
		Links    []objectLink
		Message  string
		Warnings []string
	}{links, message, warnings})
}

func (v *visit) templatesPage() error {
	var own, shared templatev1.TemplateList
	if err := v.listWithShared(&own, &shared); err != nil {
		return err
	}
	return v.show("templates", "Add from a template", append(own.Items, shared.Items...))
}

func (v *visit) addFromTemplate() error {
	template := &templatev1.Template{}
	if err := v.client.Get(v.ctx(), client.ObjectKey{Namespace: v.r.PathValue("library"), Name: v.name}, template); err != nil {
		return err
	}

	f := form.Of()
	for _, p := range template.Parameters {
		field := &form.Field{
			ID: "p-" + p.Name, Title: cmp.Or(p.DisplayName, p.Name), Help: p.Description, Control: form.Text,
			Value: p.Value, Required: p.Required && p.Generate == "",
		}
		if strings.Contains(p.Value, "\n") {
			field.Control = form.Textarea
		}
		if p.Generate != "" && p.Description == "" {
			field.Help = "Made at random if left empty."
		}
		f.Fields = append(f.Fields, field)
	}

	p := formPage{Icon: "service", Intro: template.Annotations["description"], Verb: "Create", Back: v.base() + "/add/template", Form: f}
	return v.serveForm(cmp.Or(template.Annotations["openshift.io/display-name"], template.Name), p, func() error {
		for i := range template.Parameters {
			template.Parameters[i].Value = f.Fields[i].Value // An empty one is generated, if it can be.
		}
		objects, err := templating.Objects(template)
		if err != nil {
			return badRequest("%v", err)
		}
		return v.createManifests(objects, template.Message, nil)
	})
}
