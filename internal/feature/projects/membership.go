package projects

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/informers"
	rbacinformers "k8s.io/client-go/informers/rbac/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/auth/rbac/validation"
)

const bySubject = "subject"

// membership knows who may do what with which project. A user sees a project
// if they may get its namespace. Single questions go to the cluster; the list
// of a user's projects is worked out from cached roles, to cost one question.
type membership struct {
	authorizer authorizer.Authorizer
	rbac       rbacinformers.Interface

	mu      sync.Mutex
	changed chan struct{}
}

func newMembership(factory informers.SharedInformerFactory, cluster authorizer.Authorizer) (*membership, error) {
	m := &membership{authorizer: cluster, rbac: factory.Rbac().V1(), changed: make(chan struct{})}
	for _, informer := range []cache.SharedIndexInformer{
		m.rbac.Roles().Informer(), m.rbac.ClusterRoles().Informer(), m.rbac.RoleBindings().Informer(), m.rbac.ClusterRoleBindings().Informer(),
	} {
		if err := informer.AddIndexers(cache.Indexers{bySubject: subjectKeys}); err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: m.announce, DeleteFunc: m.announce, UpdateFunc: func(_, obj any) { m.announce(obj) },
		}); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *membership) announce(any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.changed)
	m.changed = make(chan struct{})
}

// nextChange is closed when a role or a binding next changes.
func (m *membership) nextChange() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

// binding is what a RoleBinding and a ClusterRoleBinding have in common.
type binding struct {
	metav1.ObjectMeta

	role     rbacv1.RoleRef
	subjects []rbacv1.Subject
}

func bindingOf(obj any) binding {
	switch b := obj.(type) {
	case *rbacv1.RoleBinding:
		return binding{b.ObjectMeta, b.RoleRef, b.Subjects}
	case *rbacv1.ClusterRoleBinding:
		return binding{b.ObjectMeta, b.RoleRef, b.Subjects}
	}
	return binding{}
}

func subjectKeys(obj any) ([]string, error) {
	b := bindingOf(obj)
	keys := make([]string, len(b.subjects))
	for i, s := range b.subjects {
		if s.Kind == rbacv1.ServiceAccountKind {
			if s.Namespace == "" {
				s.Namespace = b.Namespace
			}
			s.Kind, s.Name = rbacv1.UserKind, serviceaccount.MakeUsername(s.Namespace, s.Name)
		}
		keys[i] = s.Kind + "/" + s.Name
	}
	return keys, nil
}

// view is the projects that one user sees.
type view struct {
	all bool
	// since holds, for each project, the resource version of the oldest binding that shows it.
	since map[string]uint64
}

func (v view) has(project string) bool {
	_, found := v.since[project]
	return v.all || found
}

func (m *membership) viewOf(ctx context.Context, who user.Info) (view, error) {
	if all, err := m.allows(ctx, namespaceAccess(who, "get", "")); all || err != nil {
		return view{all: all}, err
	}
	keys := []string{rbacv1.UserKind + "/" + who.GetName()}
	for _, group := range who.GetGroups() {
		keys = append(keys, rbacv1.GroupKind+"/"+group)
	}
	v := view{since: map[string]uint64{}}
	for _, informer := range []cache.SharedIndexInformer{m.rbac.RoleBindings().Informer(), m.rbac.ClusterRoleBindings().Informer()} {
		for _, key := range keys {
			found, err := informer.GetIndexer().ByIndex(bySubject, key)
			if err != nil {
				return view{}, err
			}
			for _, obj := range found {
				m.show(v, bindingOf(obj))
			}
		}
	}
	return v, nil
}

// show adds the projects whose namespaces the binding lets its subjects get.
func (m *membership) show(v view, b binding) {
	rules, candidates := m.rules(b), []string{b.Namespace}
	if b.Namespace == "" {
		candidates = nil
		for _, rule := range rules {
			candidates = append(candidates, rule.ResourceNames...)
		}
	}
	version, _ := strconv.ParseUint(b.ResourceVersion, 10, 64)
	for _, name := range candidates {
		need := rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"namespaces"}, ResourceNames: []string{name}}
		if covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{need}); covered && (!v.has(name) || version < v.since[name]) {
			v.since[name] = version
		}
	}
}

// rules returns none for a binding whose role does not exist.
func (m *membership) rules(b binding) []rbacv1.PolicyRule {
	if b.role.Kind == "Role" {
		if role, err := m.rbac.Roles().Lister().Roles(b.Namespace).Get(b.role.Name); err == nil {
			return role.Rules
		}
	} else if role, err := m.rbac.ClusterRoles().Lister().Get(b.role.Name); err == nil {
		return role.Rules
	}
	return nil
}

func namespaceAccess(who user.Info, verb, name string) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{User: who, Verb: verb, ResourceRequest: true, Resource: "namespaces", Namespace: name, Name: name}
}

func (m *membership) allows(ctx context.Context, what authorizer.AttributesRecord) (bool, error) {
	decision, _, err := m.authorizer.Authorize(ctx, what)
	if decision != authorizer.DecisionAllow && err != nil {
		return false, apierrors.NewServiceUnavailable(fmt.Sprintf("checking access: %v", err))
	}
	return decision == authorizer.DecisionAllow, nil
}

// require refuses the caller unless they may do verb to the project's
// namespace or, for a change, to projects/owner within it, as its admins may.
// The answer is the same whether or not the project exists.
func (m *membership) require(ctx context.Context, verb, name string) error {
	who := caller(ctx)
	what := namespaceAccess(who, verb, name)
	allowed, err := m.allows(ctx, what)
	reason := "it does not exist, or they have no role in it"
	if !allowed && err == nil && verb != "get" {
		what.APIGroup, what.Resource, what.Subresource = projectResource.Group, projectResource.Resource, "owner"
		allowed, err = m.allows(ctx, what)
		reason = "only its admins can"
	}
	if allowed || err != nil {
		return err
	}
	return apierrors.NewForbidden(projectResource, name, fmt.Errorf("user %q cannot %s the project: %s", who.GetName(), verb, reason))
}

func caller(ctx context.Context) user.Info {
	if who, found := request.UserFrom(ctx); found {
		return who
	}
	return &user.DefaultInfo{Name: user.Anonymous}
}
