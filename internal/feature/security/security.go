// Package security serves security.openshift.io, and admits the pods of projects under its security context constraints.
package security

import (
	"context"
	"embed"
	"fmt"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/registry/rest"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/feature/security/constraint"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// Group is security.openshift.io/v1.
var Group = &apiserver.Group{
	Version: securityv1.GroupVersion, AddToScheme: securityv1.Install, Stored: []apiserver.Stored{{Kind: "SecurityContextConstraints"}},
}

// Manifests holds the stock constraints, their roles, and the webhooks.
//
//go:embed manifests
var Manifests embed.FS

// Constraints applies the cluster's security context constraints.
type Constraints struct {
	// Client reads live.
	Client client.Client
	Cache  client.Reader
	Policy *rbac.Policy
	// Namespace returns a namespace with its ranges, or nil if its pods are not subject to constraints.
	Namespace func(ctx context.Context, name string) (*corev1.Namespace, error)
	// PlatformUsers are the platform's own identities.
	PlatformUsers []string
	// ClusterLevel returns the Pod Security level below which the cluster wants no project to be.
	ClusterLevel func(context.Context) (psa.Level, error)
}

// Install serves the group.
func (c *Constraints) Install(server *apiserver.Server) error {
	store, err := apiserver.NewStore(server, Group, constraintResource)
	if err != nil {
		return err
	}

	return server.Install(Group, map[string]rest.Storage{
		constraintResource.Name:               store,
		"podsecuritypolicyreviews":            apiserver.Review(true, c.reviewAccounts),
		"podsecuritypolicysubjectreviews":     apiserver.Review(true, c.reviewSubject),
		"podsecuritypolicyselfsubjectreviews": apiserver.Review(true, c.reviewSelf),
	})
}

// stored returns the API's constraints, which must not be changed.
func (c *Constraints) stored(ctx context.Context) ([]*constraint.Constraint, error) {
	if err := c.Policy.Ready(); err != nil {
		return nil, err
	}

	var list securityv1.SecurityContextConstraintsList
	if err := c.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the security context constraints cannot be read; try again: %v", err))
	}

	all := make([]*constraint.Constraint, len(list.Items))
	for i := range list.Items {
		all[i] = &list.Items[i]
	}
	return all, nil
}

// request prepares to match a pod in a namespace against the constraints that any of the subjects may use.
func (c *Constraints) request(ctx context.Context, ns *corev1.Namespace, pod *corev1.Pod, subjects ...user.Info) (constraint.Request, error) {
	ranges, err := constraint.RangesOf(ns.Annotations)
	if err != nil {
		return constraint.Request{}, apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, err)
	}

	all, err := c.stored(ctx)
	if err != nil {
		return constraint.Request{}, err
	}
	if level := ns.Labels[project.LegacyLabel]; level != "" {
		all = append(all, constraint.Legacy(psa.Level(level)))
	}
	if len(all) == 0 {
		return constraint.Request{}, apierrors.NewServiceUnavailable("the security context constraints have not been created yet; try again")
	}

	pod.Namespace = ns.Name
	return constraint.Request{Pod: pod, Ranges: ranges, Constraints: all, Usable: c.usableBy(ns.Name, subjects)}, nil
}

// usableBy tells the constraints that any of the subjects may use in a namespace: by a role, or by being named in them.
func (c *Constraints) usableBy(namespace string, subjects []user.Info) func(*constraint.Constraint) bool {
	var rules rbac.Rules
	var names, groups []string
	for _, who := range subjects {
		rules = append(rules, c.Policy.RulesOf(who, namespace).WithVerb("use")...)
		names, groups = append(names, who.GetName()), append(groups, who.GetGroups()...)
	}

	overlap := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
	}
	return func(scc *constraint.Constraint) bool {
		// A built-in constraint is offered only where it applies.
		return builtIn(scc.Name) || overlap(scc.Users, names) || overlap(scc.Groups, groups) ||
			rules.Allow("use", securityv1.GroupName, constraintResource.Name, scc.Name)
	}
}

func builtIn(name string) bool { return name == constraint.BuildName || name == constraint.LegacyName }
