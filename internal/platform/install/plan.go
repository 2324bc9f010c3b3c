package install

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Plan returns every object of an installation in pods, in order.
func Plan(contents Contents, image string, v Values) ([]Object, error) {
	if _, err := name.ParseReference(image); err != nil {
		return nil, fmt.Errorf("%q is not an image reference, such as registry.example.com/slipway:1", image)
	}
	var inPods Endpoint
	objects, err := Render(contents, inPods)
	if err != nil {
		return nil, err
	}
	for _, s := range v.settings() {
		i := slices.IndexFunc(objects, s.concerns)
		if i < 0 {
			return nil, fmt.Errorf("the value %s has no effect on this platform, which has no %s %s", s.value, s.kind, s.name)
		}
		if err := s.set(objects[i]); err != nil {
			return nil, err
		}
	}
	fronts, err := Slices(objects, PodPorts, nil)
	if err != nil {
		return nil, err
	}
	roles, err := manifests(upkeepRoles(append(Upkeep(objects), fronts...))...)
	if err != nil {
		return nil, err
	}
	saved, err := yaml.Marshal(v)
	if err != nil {
		return nil, err
	}
	typed := append(workload(image, v), &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: own(valuesName), Data: map[string]string{valuesKey: string(saved)},
	})
	typed = append(typed, routerWorkload(image, v)...)
	for _, role := range roles {
		typed = append(typed, inPods.binding(role))
	}
	rest, err := manifests(typed...)
	return finish(slices.Concat(objects, roles, rest)), err
}

// Upkeep returns the objects that a platform in pods repairs itself. Roles are
// left to `slipway install`: whoever may write them may do anything.
func Upkeep(objects []Object) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(obj Object) bool { return obj.GroupVersionKind().Group == rbacv1.GroupName })
}

// upkeepRoles allow applying exactly these objects, by name. A ClusterRole has the fields of a Role.
func upkeepRoles(objects []Object) []any {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, obj := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		if obj.GetKind() == "SecurityContextConstraints" { // The kind is a plural already.
			resource.Resource = "securitycontextconstraints"
		}

		own := rules[obj.GetNamespace()]
		i := slices.IndexFunc(own, func(r rbacv1.PolicyRule) bool {
			return r.APIGroups[0] == resource.Group && r.Resources[0] == resource.Resource
		})
		if i < 0 {
			i = len(own)
			own = append(own, rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: []string{"get", "create", "patch"}})
		}
		own[i].ResourceNames = append(own[i].ResourceNames, obj.GetName())
		rules[obj.GetNamespace()] = own
	}
	var roles []any
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		kind := "Role"
		if namespace == "" {
			kind = "ClusterRole"
		}
		roles = append(roles, &rbacv1.Role{
			TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ownRolePrefix + "upkeep"},
			Rules:      rules[namespace],
		})
	}
	return roles
}
