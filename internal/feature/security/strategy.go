package security

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/feature/security/constraint"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

type scc = *constraint.Constraint

var constraintResource = apiserver.Resource[scc]{
	Name: "securitycontextconstraints", ShortNames: []string{"scc"}, Strategy: strategy{},
	Columns: []apiserver.Column[scc]{
		{Name: "Priv", Type: "boolean", Description: "Whether containers may be privileged.", Value: func(c scc) any { return c.AllowPrivilegedContainer }},
		{Name: "Caps", Description: "The capabilities that may be added.", Value: func(c scc) any { return fmt.Sprint(c.AllowedCapabilities) }},
		{Name: "SELinux", Description: "The strategy for SELinux labels.", Value: func(c scc) any { return string(c.SELinuxContext.Type) }},
		{Name: "RunAsUser", Description: "The strategy for UIDs.", Value: func(c scc) any { return string(c.RunAsUser.Type) }},
		{Name: "FSGroup", Description: "The strategy for the volumes' group.", Value: func(c scc) any { return string(c.FSGroup.Type) }},
		{Name: "SupGroup", Description: "The strategy for further groups.", Value: func(c scc) any { return string(c.SupplementalGroups.Type) }},
		{Name: "Priority", Type: "integer", Description: "Higher ones are tried first.", Value: func(c scc) any { return int64(ptr.Deref(c.Priority, 0)) }},
		{Name: "ReadOnlyRootFS", Type: "boolean", Description: "Whether the root must be read-only.", Value: func(c scc) any { return c.ReadOnlyRootFilesystem }},
		{Name: "Volumes", Description: "The kinds of volume that are allowed.", Value: func(c scc) any { return fmt.Sprint(c.Volumes) }},
	},
}

type strategy struct{}

func (strategy) PrepareForCreate(_ context.Context, c scc) {
	c.FSGroup.Type = cmp.Or(c.FSGroup.Type, securityv1.FSGroupStrategyRunAsAny)
	c.SupplementalGroups.Type = cmp.Or(c.SupplementalGroups.Type, securityv1.SupplementalGroupsStrategyRunAsAny)
	c.AllowPrivilegeEscalation = cmp.Or(c.AllowPrivilegeEscalation, new(true))

	// Patches append to these lists, so they must exist.
	c.Users, c.Groups = append([]string{}, c.Users...), append([]string{}, c.Groups...)

	if c.Volumes == nil {
		c.Volumes = []securityv1.FSType{securityv1.FSTypeAll}
	} else if len(c.Volumes) == 0 {
		c.Volumes = []securityv1.FSType{securityv1.FSTypeNone}
	}
}

func (s strategy) PrepareForUpdate(ctx context.Context, c, _ scc) { s.PrepareForCreate(ctx, c) }

func (s strategy) ValidateUpdate(ctx context.Context, c, _ scc) field.ErrorList {
	return s.Validate(ctx, c)
}

func (strategy) Validate(_ context.Context, c scc) field.ErrorList {
	var errs field.ErrorList
	if problems := validation.IsDNS1123Subdomain(c.Name); len(problems) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), c.Name, strings.Join(problems, "; ")))
	}
	if builtIn(c.Name) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), c.Name, "is the name of a built-in constraint"))
	}
	if ptr.Deref(c.Priority, 0) < 0 {
		errs = append(errs, field.Invalid(field.NewPath("priority"), *c.Priority, "must not be negative"))
	}
	return slices.Concat(errs, validateStrategies(c), validateIDs(c), validatePrivileges(c))
}

func validateStrategies(c scc) (errs field.ErrorList) {
	oneOf := func(path *field.Path, value string, supported ...string) {
		if !slices.Contains(supported, value) {
			errs = append(errs, field.NotSupported(path, value, supported))
		}
	}

	oneOf(field.NewPath("runAsUser", "type"), string(c.RunAsUser.Type), "MustRunAs", "MustRunAsRange", "MustRunAsNonRoot", "RunAsAny")
	oneOf(field.NewPath("seLinuxContext", "type"), string(c.SELinuxContext.Type), "MustRunAs", "RunAsAny")
	oneOf(field.NewPath("fsGroup", "type"), string(c.FSGroup.Type), "MustRunAs", "RunAsAny")
	oneOf(field.NewPath("supplementalGroups", "type"), string(c.SupplementalGroups.Type), "MustRunAs", "RunAsAny")
	oneOf(field.NewPath("userNamespaceLevel"), string(c.UserNamespaceLevel), "", "AllowHostLevel", "RequirePodLevel")
	return errs
}

func validateIDs(c scc) (errs field.ErrorList) {
	ordered := func(path *field.Path, ranges ...securityv1.IDRange) {
		for _, r := range ranges {
			if r.Min < 0 || r.Max < r.Min {
				errs = append(errs, field.Invalid(path, fmt.Sprintf("%d-%d", r.Min, r.Max), "must not be negative, nor end before it starts"))
			}
		}
	}

	switch user, path := c.RunAsUser, field.NewPath("runAsUser"); {
	case user.Type == securityv1.RunAsUserStrategyMustRunAs && ptr.Deref(user.UID, -1) < 0:
		errs = append(errs, field.Required(path.Child("uid"), "MustRunAs needs a UID that is not negative"))
	case (user.UIDRangeMin == nil) != (user.UIDRangeMax == nil):
		errs = append(errs, field.Required(path, "give both uidRangeMin and uidRangeMax, or neither for the project's range"))
	case user.UIDRangeMin != nil:
		ordered(path, securityv1.IDRange{Min: *user.UIDRangeMin, Max: *user.UIDRangeMax})
	}

	ordered(field.NewPath("fsGroup", "ranges"), c.FSGroup.Ranges...)
	ordered(field.NewPath("supplementalGroups", "ranges"), c.SupplementalGroups.Ranges...)
	return errs
}

func validatePrivileges(c scc) (errs field.ErrorList) {
	for i, name := range c.RequiredDropCapabilities {
		if slices.Contains(c.AllowedCapabilities, name) || slices.Contains(c.DefaultAddCapabilities, name) {
			errs = append(errs, field.Invalid(field.NewPath("requiredDropCapabilities").Index(i), name, "is also among the capabilities to allow or add"))
		}
	}
	if slices.Contains(c.AllowedCapabilities, securityv1.AllowAllCapabilities) && len(c.RequiredDropCapabilities) > 0 {
		errs = append(errs, field.Forbidden(field.NewPath("requiredDropCapabilities"), `must be empty when allowedCapabilities has "*"`))
	}
	if ptr.Deref(c.DefaultAllowPrivilegeEscalation, false) && !ptr.Deref(c.AllowPrivilegeEscalation, true) {
		errs = append(errs, field.Invalid(field.NewPath("defaultAllowPrivilegeEscalation"), true, "must not be true when allowPrivilegeEscalation is false"))
	}

	for i, name := range c.SeccompProfiles {
		if name != "*" && constraint.SeccompProfile(name) == nil {
			errs = append(errs, field.NotSupported(field.NewPath("seccompProfiles").Index(i), name, []string{"*", "runtime/default", "unconfined", "localhost/FILE"}))
		}
	}
	return errs
}

func (strategy) Warnings(_ context.Context, c scc) []string {
	if slices.Contains(c.Volumes, securityv1.FSTypeHostPath) && !c.AllowHostDirVolumePlugin {
		return []string{"volumes names hostPath, which stays forbidden until allowHostDirVolumePlugin is true"}
	}
	return nil
}
