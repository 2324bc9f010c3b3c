package console

import (
	"net/http"
	"slices"
	"strings"

	projectv1 "github.com/openshift/api/project/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

const nameRule = "Use at most 63 lower-case letters, digits and dashes."

func (v *visit) projects() error { return v.showProjects("") }

func (v *visit) showProjects(problem string) error {
	var list projectv1.ProjectList
	if err := v.client.List(v.r.Context(), &list); err != nil {
		return err
	}
	data := struct {
		// Own are people's projects, and System the cluster's.
		Own, System []projectv1.Project
		Form        form
	}{Form: form{Fields: []*field{
		{ID: "name", Title: "Name", Control: "text", Required: true, Help: nameRule, Problem: problem},
		{ID: "description", Title: "Description", Control: "text"},
	}}}
	for _, in := range data.Form.Fields {
		in.Value = v.r.PostFormValue(in.ID)
	}
	for _, p := range list.Items {
		prefix, _, _ := strings.Cut(p.Name, "-")
		if p.Annotations[projectv1.ProjectRequesterAnnotation] == "" && slices.Contains([]string{"default", "kube", "openshift", "slipway"}, prefix) {
			data.System = append(data.System, p)
		} else {
			data.Own = append(data.Own, p)
		}
	}
	return v.show("projects", "Projects", data)
}

func (v *visit) createProject() error {
	v.status, v.address = http.StatusUnprocessableEntity, "/"
	name := strings.TrimSpace(v.r.PostFormValue("name"))
	if len(validation.IsDNS1123Label(name)) > 0 {
		return v.showProjects(nameRule)
	}
	request := &projectv1.ProjectRequest{
		TypeMeta:   metav1.TypeMeta{APIVersion: projectv1.GroupVersion.String(), Kind: "ProjectRequest"},
		ObjectMeta: metav1.ObjectMeta{Name: name}, Description: v.r.PostFormValue("description"),
	}
	switch err := v.post("/apis/project.openshift.io/v1/projectrequests", request, &projectv1.Project{}); {
	case apierrors.IsAlreadyExists(err):
		return v.showProjects("This name is taken.")
	case err != nil:
		return v.showProjects(err.Error())
	}
	return v.goTo("/projects", name)
}

func (v *visit) confirmProjectDeletion() error {
	apps, err := v.apps()
	if err != nil {
		return err
	}
	var instances sc.ServiceInstanceList
	if err := v.list(&instances); err != nil {
		return err
	}
	d := deletion{Verb: "Delete"}
	for _, a := range apps {
		d.Gone = append(d.Gone, a.Noun+" "+a.GetName())
	}
	for _, instance := range instances.Items {
		d.Gone = append(d.Gone, "Service "+instance.Name+", with all its data")
	}
	d.Gone = append(d.Gone, "Every route, image, volume and Secret of the project, and all else in it")
	return v.confirm("Delete the project "+v.project+"?", d)
}

func (v *visit) deleteProject() error {
	if err := v.client.Delete(v.r.Context(), &projectv1.Project{ObjectMeta: metav1.ObjectMeta{Name: v.project}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return v.goTo("/")
}
