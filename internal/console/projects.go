package console

import (
	"net/http"
	"slices"
	"strings"

	projectv1 "github.com/openshift/api/project/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-project/slipway/internal/console/form"
)

const nameRule = "Use at most 63 lower-case letters, digits and dashes."

func (v *visit) projects() error { return v.showProjects("") }

func (v *visit) showProjects(problem string) error {
	var list projectv1.ProjectList
	if err := v.client.List(v.ctx(), &list); err != nil {
		return err
	}
	data := struct {
		// Own are people's projects, and System the cluster's.
		Own, System []projectv1.Project
		Form        *form.Form
	}{Form: &form.Form{Fields: []*form.Field{
		{ID: "name", Title: "Name", Control: form.Text, Required: true, Help: nameRule, Problem: problem},
		{ID: "description", Title: "Description", Control: form.Text},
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
