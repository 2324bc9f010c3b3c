package login

import (
	"context"
	"slices"
	"strings"

	userv1 "github.com/openshift/api/user/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

func groupResource(ownLogins bool) apiserver.Resource[*userv1.Group] {
	return apiserver.Resource[*userv1.Group]{
		Name: "groups", Strategy: groupStrategy{ownLogins: ownLogins},
		Columns: []apiserver.Column[*userv1.Group]{
			{Name: "Users", Description: "The group's members.", Value: func(g *userv1.Group) any { return strings.Join(g.Users, ", ") }},
		},
	}
}

type groupStrategy struct {
	apiserver.DefaultStrategy[*userv1.Group]

	ownLogins bool
}

func (groupStrategy) Validate(_ context.Context, g *userv1.Group) (errs field.ErrorList) {
	// With no colon, a name cannot pass for one of Kubernetes' own, such as system:masters.
	if strings.Contains(g.Name, ":") || g.Name == "~" {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), g.Name, `may not contain ":", nor be "~"`))
	}

	for i, name := range g.Users {
		if name == "" || strings.Contains(name, ":") {
			errs = append(errs, field.Invalid(field.NewPath("users").Index(i), name, "must name a user who logs in; give a service account its roles directly"))
		}
	}
	return errs
}

func (s groupStrategy) ValidateUpdate(ctx context.Context, g, _ *userv1.Group) field.ErrorList {
	return s.Validate(ctx, g)
}

func (s groupStrategy) Warnings(context.Context, *userv1.Group) []string {
	if s.ownLogins {
		return nil
	}
	return []string{"this cluster's own authentication says which groups a user is in, so a Group object changes nobody's rights"}
}

// membership reads the groups, and returns a function that gives those of a user who has logged in.
func (s *Service) membership(ctx context.Context) (func(user string) []string, error) {
	list, err := s.groups.List(clusterWide(ctx), &internalversion.ListOptions{})
	if err != nil {
		return nil, err
	}

	return func(user string) []string {
		var names []string
		for _, group := range list.(*userv1.GroupList).Items {
			if slices.Contains(group.Users, user) {
				names = append(names, group.Name)
			}
		}
		slices.Sort(names)
		return append(names, oauthGroup)
	}, nil
}
