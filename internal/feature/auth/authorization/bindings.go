package authorization

import (
	"cmp"
	"slices"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	"github.com/openshift/library-go/pkg/authorization/authorizationutil"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// The cluster-wide kinds have the same fields as the namespaced ones, and are converted as those.
type (
	binding        = authorizationv1.RoleBinding
	clusterBinding = authorizationv1.ClusterRoleBinding
)

func roleBindings(c connect) rest.Storage {
	return &view[*binding, *rbacv1.RoleBinding]{
		Virtual:        apiserver.Virtual[*binding]{Namespaced: true},
		TableConvertor: bindingTable(func(b *binding) *binding { return b }),
		connect:        c, list: &authorizationv1.RoleBindingList{}, rbacList: &rbacv1.RoleBindingList{},
		fromRBAC: bindingFromRBAC, toRBAC: bindingToRBAC,
	}
}

func clusterRoleBindings(c connect) rest.Storage {
	return &view[*clusterBinding, *rbacv1.ClusterRoleBinding]{
		TableConvertor: bindingTable(func(b *clusterBinding) *binding { return (*binding)(b) }),
		connect:        c, list: &authorizationv1.ClusterRoleBindingList{}, rbacList: &rbacv1.ClusterRoleBindingList{},
		fromRBAC: func(b *rbacv1.ClusterRoleBinding) *clusterBinding {
			return (*clusterBinding)(bindingFromRBAC((*rbacv1.RoleBinding)(b)))
		},
		toRBAC: func(b, old *clusterBinding) (*rbacv1.ClusterRoleBinding, field.ErrorList) {
			converted, errs := bindingToRBAC((*binding)(b), (*binding)(old))
			return (*rbacv1.ClusterRoleBinding)(converted), errs
		},
	}
}

func bindingTable[T apiserver.Object](as func(T) *binding) rest.TableConvertor {
	return apiserver.Table(
		apiserver.Column[T]{Name: "Role", Description: "The role that is granted.", Value: func(b T) any { return as(b).RoleRef.Name }},
		apiserver.Column[T]{Name: "Users", Description: "Users and service accounts.", Value: func(b T) any { return strings.Join(as(b).UserNames, ", ") }},
		apiserver.Column[T]{Name: "Groups", Description: "Groups of users.", Value: func(b T) any { return strings.Join(as(b).GroupNames, ", ") }},
	)
}

func bindingFromRBAC(b *rbacv1.RoleBinding) *binding {
	out := &binding{ObjectMeta: b.ObjectMeta, RoleRef: corev1.ObjectReference{Name: b.RoleRef.Name}}
	if b.RoleRef.Kind == "Role" {
		out.RoleRef.Namespace = b.Namespace
	}
	out.UserNames, out.GroupNames = authorizationutil.RBACSubjectsToUsersAndGroups(b.Subjects, b.Namespace)
	for _, s := range b.Subjects {
		out.Subjects = append(out.Subjects, corev1.ObjectReference{Kind: s.Kind, Namespace: s.Namespace, Name: s.Name})
	}
	return out
}

func bindingToRBAC(b, old *binding) (*rbacv1.RoleBinding, field.ErrorList) {
	var errs field.ErrorList
	out := &rbacv1.RoleBinding{ObjectMeta: b.ObjectMeta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: b.RoleRef.Name}}
	switch ref := b.RoleRef; {
	case ref.Kind == "ClusterRole":
	case ref.Namespace != "" && ref.Namespace != b.Namespace:
		errs = append(errs, field.Invalid(field.NewPath("roleRef", "namespace"), ref.Namespace, "must be the binding's own namespace, or empty for a cluster role"))
	case ref.Namespace != "" || ref.Kind == "Role":
		out.RoleRef.Kind = "Role"
	}
	if namesDecide(b, old) {
		out.Subjects = authorizationutil.BuildRBACSubjects(b.UserNames, b.GroupNames)
		return out, errs
	}
	for i, s := range b.Subjects {
		switch kind := strings.TrimPrefix(s.Kind, "System"); kind {
		case rbacv1.UserKind, rbacv1.GroupKind:
			out.Subjects = append(out.Subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: kind, Name: s.Name})
		case rbacv1.ServiceAccountKind:
			out.Subjects = append(out.Subjects, rbacv1.Subject{Kind: kind, Namespace: cmp.Or(s.Namespace, b.Namespace), Name: s.Name})
		default:
			errs = append(errs, field.NotSupported(field.NewPath("subjects").Index(i).Child("kind"), s.Kind, []string{"User", "Group", "ServiceAccount"}))
		}
	}
	return out, errs
}

// namesDecide chooses between a binding's two lists of the same people. The
// names win, as in OpenShift, unless an update left them as they were.
func namesDecide(b, old *binding) bool {
	if old == nil {
		return len(b.UserNames)+len(b.GroupNames) > 0
	}
	given := b.UserNames != nil || b.GroupNames != nil
	unchanged := slices.Equal(b.UserNames, old.UserNames) && slices.Equal(b.GroupNames, old.GroupNames)
	return given && (!unchanged || b.Subjects == nil)
}
