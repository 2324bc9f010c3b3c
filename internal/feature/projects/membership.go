package projects

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// membership knows who may do what with which project. A user sees a project
// if they may get its namespace. Single questions go to the cluster; the list
// of a user's projects is worked out from cached roles, to cost one question.
type membership struct {
	authorizer authorizer.Authorizer
	policy     *rbac.Policy

	mu      sync.Mutex
	changed chan struct{}
}

func newMembership(policy *rbac.Policy, cluster authorizer.Authorizer) (*membership, error) {
	m := &membership{authorizer: cluster, policy: policy, changed: make(chan struct{})}
	for _, informer := range policy.Informers() {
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
	all, err := authz.Allowed(ctx, m.authorizer, who, namespaceAccess("get", ""))
	if all || err != nil {
		return view{all: all}, err
	}

	v := view{since: map[string]uint64{}}
	for _, b := range m.policy.BindingsOf(who) {
		m.show(v, b)
	}
	return v, nil
}

// show adds the projects whose namespaces the binding lets its subjects get.
func (m *membership) show(v view, b rbac.Binding) {
	rules, candidates := m.policy.Rules(b), []string{b.Namespace}
	if b.Namespace == "" {
		candidates = nil
		for _, rule := range rules {
			candidates = append(candidates, rule.ResourceNames...)
		}
	}

	version, _ := strconv.ParseUint(b.ResourceVersion, 10, 64)
	for _, name := range candidates {
		if rules.Allow("get", "", "namespaces", name) && (!v.has(name) || version < v.since[name]) {
			v.since[name] = version
		}
	}
}

func namespaceAccess(verb, name string) authz.Act {
	return authz.Act{Verb: verb, Resource: "namespaces", Namespace: name, Name: name}
}

// require refuses the caller unless they may do verb to the project's
// namespace or, for a change, to projects/owner within it, as its admins may.
// The answer is the same whether or not the project exists.
func (m *membership) require(ctx context.Context, verb, name string) error {
	who, what := apiserver.Caller(ctx), namespaceAccess(verb, name)
	allowed, err := authz.Allowed(ctx, m.authorizer, who, what)
	reason := "it does not exist, or they have no role in it"

	if !allowed && err == nil && verb != "get" {
		what.Group, what.Resource, what.Subresource = projectResource.Group, projectResource.Resource, "owner"
		allowed, err = authz.Allowed(ctx, m.authorizer, who, what)
		reason = "only its admins can"
	}

	if allowed || err != nil {
		return err
	}
	return apierrors.NewForbidden(projectResource, name, fmt.Errorf("user %q cannot %s the project: %s", who.GetName(), verb, reason))
}
