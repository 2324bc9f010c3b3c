// Package constraint matches pods against security context constraints. It is pure:
// the caller brings the constraints, the namespace's ranges, and who may use what.
package constraint

import (
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	"github.com/openshift/library-go/pkg/security/uid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Constraint is a security context constraint.
type Constraint = securityv1.SecurityContextConstraints

// Ranges are what a namespace gives to the constraints that name no IDs of their own.
type Ranges struct {
	UIDs   securityv1.IDRange
	Groups []securityv1.IDRange
	// Level is an SELinux level.
	Level string
}

// RangesOf reads a namespace's annotations.
func RangesOf(annotations map[string]string) (Ranges, error) {
	uids, err := parseRanges(annotations, securityv1.UIDRangeAnnotation)
	if err != nil {
		return Ranges{}, err
	}
	if len(uids) > 1 {
		return Ranges{}, fmt.Errorf("the namespace's annotation %s must hold one range", securityv1.UIDRangeAnnotation)
	}

	groups, err := parseRanges(annotations, securityv1.SupplementalGroupsAnnotation)
	return Ranges{UIDs: uids[0], Groups: groups, Level: annotations[securityv1.MCSAnnotation]}, err
}

func parseRanges(annotations map[string]string, key string) ([]securityv1.IDRange, error) {
	var ranges []securityv1.IDRange
	for text := range strings.SplitSeq(annotations[key], ",") {
		block, err := uid.ParseBlock(strings.TrimSpace(text))
		if err != nil || block.End < block.Start {
			return nil, fmt.Errorf("the namespace's annotation %s is %q, and must be a range such as 1000680000/10000", key, annotations[key])
		}
		ranges = append(ranges, securityv1.IDRange{Min: int64(block.Start), Max: int64(block.End)})
	}
	return ranges, nil
}

// rules are a constraint as it holds in one namespace. A nil field allows anything.
type rules struct {
	*Constraint

	uids               *securityv1.IDRange
	fsGroups           []securityv1.IDRange
	supplementalGroups []securityv1.IDRange
	selinux            *corev1.SELinuxOptions
}

func rulesOf(c *Constraint, ranges Ranges) rules {
	r := rules{Constraint: c}
	switch user := c.RunAsUser; {
	case user.Type == securityv1.RunAsUserStrategyRunAsAny || user.Type == securityv1.RunAsUserStrategyMustRunAsNonRoot:
	case user.Type == securityv1.RunAsUserStrategyMustRunAs && user.UID != nil:
		r.uids = &securityv1.IDRange{Min: *user.UID, Max: *user.UID}
	case user.UIDRangeMin != nil && user.UIDRangeMax != nil:
		r.uids = &securityv1.IDRange{Min: *user.UIDRangeMin, Max: *user.UIDRangeMax}
	default:
		r.uids = &ranges.UIDs
	}

	if c.FSGroup.Type != securityv1.FSGroupStrategyRunAsAny {
		first := ranges.Groups[0].Min
		r.fsGroups = orElse(c.FSGroup.Ranges, []securityv1.IDRange{{Min: first, Max: first}})
	}
	if c.SupplementalGroups.Type != securityv1.SupplementalGroupsStrategyRunAsAny {
		r.supplementalGroups = orElse(c.SupplementalGroups.Ranges, ranges.Groups)
	}

	if c.SELinuxContext.Type != securityv1.SELinuxStrategyRunAsAny {
		r.selinux = &corev1.SELinuxOptions{}
		if own := c.SELinuxContext.SELinuxOptions; own != nil {
			*r.selinux = *own
		}
		if r.selinux.Level == "" {
			r.selinux.Level = ranges.Level
		}
	}
	return r
}

func orElse[T any](list, otherwise []T) []T {
	if len(list) > 0 {
		return list
	}
	return otherwise
}

func (r rules) needsNonRoot() bool {
	return r.RunAsUser.Type == securityv1.RunAsUserStrategyMustRunAsNonRoot
}

func (r rules) forbidsEscalation() bool {
	return r.AllowPrivilegeEscalation != nil && !*r.AllowPrivilegeEscalation
}

func within(ranges []securityv1.IDRange, id int64) bool {
	return slices.ContainsFunc(ranges, func(r securityv1.IDRange) bool { return r.Min <= id && id <= r.Max })
}

// A container is one of a pod's, of any kind, and its place in the pod's spec.
type container struct {
	*corev1.Container

	path *field.Path
}

// containersOf points into the pod. Ephemeral containers come last.
func containersOf(pod *corev1.Pod) []container {
	var all []container
	for i := range pod.Spec.InitContainers {
		all = append(all, container{&pod.Spec.InitContainers[i], field.NewPath("initContainers").Index(i)})
	}
	for i := range pod.Spec.Containers {
		all = append(all, container{&pod.Spec.Containers[i], field.NewPath("containers").Index(i)})
	}
	for i := range pod.Spec.EphemeralContainers {
		common := &pod.Spec.EphemeralContainers[i].EphemeralContainerCommon
		all = append(all, container{(*corev1.Container)(common), field.NewPath("ephemeralContainers").Index(i)})
	}
	return all
}
