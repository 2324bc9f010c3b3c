package console

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-project/slipway/internal/kube/authz"
)

// abilities name what visitors do, and list the rights that each takes. A control and the page behind it ask by
// the same name, so nobody is offered what would then be refused.
var abilities = map[string][]string{
	"create-project": {"create projectrequests.project.openshift.io"},
	"delete-project": {"delete projects/owner.project.openshift.io"},
	"add":            {"create deployments.apps", "create services"},
	"add-git":        {"create deployments.apps", "create buildconfigs.build.openshift.io", "create secrets"},

	"order":          {"create serviceinstances.servicecatalog.k8s.io", "create secrets"},
	"change-service": {"patch serviceinstances.servicecatalog.k8s.io", "get secrets"},
	"delete-service": {"delete serviceinstances.servicecatalog.k8s.io"},
	"bind":           {"create servicebindings.servicecatalog.k8s.io", "get secrets"},
	"change-binding": {"patch servicebindings.servicecatalog.k8s.io", "get secrets"},
	"unbind":         {"delete servicebindings.servicecatalog.k8s.io"},
	"read-secrets":   {"get secrets"},

	"exec":           {"create pods/exec"},
	"start-build":    {"create buildconfigs/instantiate.build.openshift.io"},
	"cancel-build":   {"patch builds.build.openshift.io"},
	"see-members":    {"list rolebindings.rbac.authorization.k8s.io"},
	"change-members": {"create rolebindings.rbac.authorization.k8s.io", "patch rolebindings.rbac.authorization.k8s.io"},
}

func act(namespace, verb, resource string) authz.Act {
	r := schema.ParseGroupResource(resource)
	a := authz.Act{Namespace: namespace, Verb: verb, Group: r.Group}
	a.Resource, a.Subresource, _ = strings.Cut(r.Resource, "/")
	return a
}

// require returns the cluster's refusal of a right, if it refuses it. This only decides what is shown: the
// cluster guards what is done.
func (v *visit) require(namespace, verb, resource string) error {
	key := namespace + " " + verb + " " + resource
	refusal, known := v.rights[key]
	if !known {
		refusal = authz.Require(v.ctx(), authz.Reviewer{Client: v.client}, authz.Self, act(namespace, verb, resource))
		v.rights[key] = refusal
	}
	return refusal
}

func (v *visit) requireAbility(name string) error {
	if abilities[name] == nil {
		return fmt.Errorf("the console knows no ability %q", name)
	}
	for _, right := range abilities[name] {
		verb, resource, _ := strings.Cut(right, " ")
		if err := v.require(v.project, verb, resource); err != nil {
			return err
		}
	}
	return nil
}

// needs keeps a page from those who could not use it.
func needs(ability string, page handler) handler {
	return func(v *visit) error {
		if err := v.requireAbility(ability); err != nil {
			return err
		}
		return page(v)
	}
}
