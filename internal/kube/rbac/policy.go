// Package rbac answers questions about roles from a cache: those that access reviews
// cannot ask, such as who may do something, and those that are asked too often for a review each.
package rbac

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/informers"
	rbacinformers "k8s.io/client-go/informers/rbac/v1"
	"k8s.io/client-go/tools/cache"
)

const bySubject = "subject"

// Policy is the cluster's roles and their bindings.
type Policy struct {
	rbac               rbacinformers.Interface
	local, clusterWide cache.Indexer
	informers          []cache.SharedIndexInformer
}

// New returns the policy that a factory's informers hold. Call it before the factory starts.
func New(factory informers.SharedInformerFactory) (*Policy, error) {
	rbac := factory.Rbac().V1()
	local, clusterWide := rbac.RoleBindings().Informer(), rbac.ClusterRoleBindings().Informer()
	for _, informer := range []cache.SharedIndexInformer{local, clusterWide} {
		if informer.GetIndexer().GetIndexers()[bySubject] != nil {
			continue // Another Policy shares the factory.
		}
		if err := informer.AddIndexers(cache.Indexers{bySubject: subjectKeys}); err != nil {
			return nil, err
		}
	}

	return &Policy{
		rbac: rbac, local: local.GetIndexer(), clusterWide: clusterWide.GetIndexer(),
		informers: []cache.SharedIndexInformer{local, clusterWide, rbac.Roles().Informer(), rbac.ClusterRoles().Informer()},
	}, nil
}

// Informers report every change of the policy.
func (p *Policy) Informers() []cache.SharedIndexInformer { return p.informers }

// Ready returns a 503 until the whole policy has been read.
func (p *Policy) Ready() error {
	if slices.ContainsFunc(p.informers, func(informer cache.SharedIndexInformer) bool { return !informer.HasSynced() }) {
		return apierrors.NewServiceUnavailable("the platform is still reading the cluster's roles; try again")
	}
	return nil
}

// Binding is what a RoleBinding and a ClusterRoleBinding have in common.
type Binding struct {
	*metav1.ObjectMeta

	Role     rbacv1.RoleRef
	subjects []rbacv1.Subject
}

func bindingOf(obj any) Binding {
	if b, local := obj.(*rbacv1.RoleBinding); local {
		return Binding{&b.ObjectMeta, b.RoleRef, b.Subjects}
	}
	b := obj.(*rbacv1.ClusterRoleBinding)
	return Binding{&b.ObjectMeta, b.RoleRef, b.Subjects}
}

// A Subject is a user or a group. A service account is the user that it acts as.
type Subject struct{ Kind, Name string }

// SubjectOf reads a subject of a binding in a namespace.
func SubjectOf(s rbacv1.Subject, namespace string) Subject {
	if s.Kind == rbacv1.ServiceAccountKind {
		return Subject{rbacv1.UserKind, serviceaccount.MakeUsername(cmp.Or(s.Namespace, namespace), s.Name)}
	}
	return Subject{s.Kind, s.Name}
}

func (s Subject) key() string { return s.Kind + "/" + s.Name }

// Subjects returns those to whom the binding gives its role.
func (b Binding) Subjects() []Subject {
	subjects := make([]Subject, len(b.subjects))
	for i, s := range b.subjects {
		subjects[i] = SubjectOf(s, b.Namespace)
	}
	return subjects
}

func subjectKeys(obj any) ([]string, error) {
	var keys []string
	for _, s := range bindingOf(obj).Subjects() {
		keys = append(keys, s.key())
	}
	return keys, nil
}

func subjectsOf(who user.Info) []Subject {
	subjects := []Subject{{rbacv1.UserKind, who.GetName()}}
	for _, group := range who.GetGroups() {
		subjects = append(subjects, Subject{rbacv1.GroupKind, group})
	}
	return subjects
}

func lookUp(indexer cache.Indexer, index, key string) []Binding {
	found, _ := indexer.ByIndex(index, key) // It fails only for an index that does not exist.
	bindings := make([]Binding, len(found))
	for i, obj := range found {
		bindings[i] = bindingOf(obj)
	}
	return bindings
}

// BindingsOf returns the bindings that name who or a group of theirs, in any namespace.
func (p *Policy) BindingsOf(who user.Info) []Binding {
	var bindings []Binding
	for _, s := range subjectsOf(who) {
		bindings = append(bindings, lookUp(p.local, bySubject, s.key())...)
		bindings = append(bindings, lookUp(p.clusterWide, bySubject, s.key())...)
	}
	return bindings
}

// BindingsIn returns the bindings that hold in a namespace, or in all of them if it is empty.
func (p *Policy) BindingsIn(namespace string) []Binding {
	bindings := lookUp(p.local, cache.NamespaceIndex, namespace)
	for _, obj := range p.clusterWide.List() {
		bindings = append(bindings, bindingOf(obj))
	}
	return bindings
}

// Rules returns what a binding grants, which is nothing if its role does not exist.
func (p *Policy) Rules(b Binding) Rules {
	if b.Role.Kind == "Role" {
		if role, err := p.rbac.Roles().Lister().Roles(b.Namespace).Get(b.Role.Name); err == nil {
			return role.Rules
		}
	} else if role, err := p.rbac.ClusterRoles().Lister().Get(b.Role.Name); err == nil {
		return role.Rules
	}
	return nil
}

// RulesOf returns what who may do in a namespace.
func (p *Policy) RulesOf(who user.Info, namespace string) Rules {
	var rules Rules
	subjects := subjectsOf(who)
	for _, s := range subjects {
		for _, b := range lookUp(p.clusterWide, bySubject, s.key()) {
			rules = append(rules, p.Rules(b)...)
		}
	}

	for _, b := range lookUp(p.local, cache.NamespaceIndex, namespace) {
		if slices.ContainsFunc(b.Subjects(), func(s Subject) bool { return slices.Contains(subjects, s) }) {
			rules = append(rules, p.Rules(b)...)
		}
	}
	return rules
}
