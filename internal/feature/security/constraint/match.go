package constraint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
)

// A Request asks which constraint admits a pod.
type Request struct {
	Pod *corev1.Pod
	// Old is the pod as it is stored, if this is an update. Then only new ephemeral containers get defaults.
	Old         *corev1.Pod
	Ranges      Ranges
	Constraints []*Constraint
	Usable      func(*Constraint) bool
}

// Match returns the first usable constraint that admits the pod, and a copy of the pod with that constraint's defaults.
// Its error says why none does, and ends with the smallest change that would have the pod admitted.
func Match(req Request) (*Constraint, *corev1.Pod, error) {
	candidates, err := req.candidates()
	if err != nil {
		return nil, nil, err
	}

	var tried []attempt
	for _, c := range candidates {
		a := attempt{Constraint: c, usable: req.Usable(c)}
		if a.usable {
			var pod *corev1.Pod
			if pod, a.faults = req.try(c); len(a.reasons) == 0 {
				return c, pod, nil
			}
		}
		tried = append(tried, a)
	}
	return nil, nil, fmt.Errorf("unable to validate against any security context constraint: [%s]%s", reasons(tried), req.advice(tried))
}

type attempt struct {
	*Constraint
	faults

	usable bool
}

func (req Request) candidates() ([]*Constraint, error) {
	const key = securityv1.RequiredSCCAnnotation
	required := req.Pod.Annotations[key]
	if req.Old != nil && req.Old.Annotations[key] != required {
		return nil, fmt.Errorf("invalid change of required security context constraint annotation: %s", key)
	}

	// A legacy project's pods are admitted as they were when the annotation meant nothing.
	legacy := slices.ContainsFunc(req.Constraints, func(c *Constraint) bool { return c.Name == LegacyName })
	if required != "" && !legacy {
		i := slices.IndexFunc(req.Constraints, func(c *Constraint) bool { return c.Name == required })
		if i < 0 {
			return nil, fmt.Errorf("failed to retrieve the required SCC %q: it does not exist; remove metadata.annotations[%s]", required, key)
		}
		return req.Constraints[i : i+1], nil
	}

	sorted := slices.SortedFunc(slices.Values(req.Constraints), byPreference)
	if req.Old != nil {
		// The constraint that admitted the pod keeps it, if it can.
		if i := slices.IndexFunc(sorted, func(c *Constraint) bool { return c.Name == req.Old.Annotations[securityv1.ValidatedSCCAnnotation] }); i > 0 {
			sorted = slices.Concat(sorted[i:i+1], sorted[:i], sorted[i+1:])
		}
	}
	return sorted, nil
}

// try returns the pod as a constraint would have it, and what the constraint then holds against it.
func (req Request) try(c *Constraint) (*corev1.Pod, faults) {
	r, pod := rulesOf(c, req.Ranges), req.Pod.DeepCopy()
	open := containersOf(pod)
	if req.Old == nil {
		r.defaultPod(pod)
	} else {
		open = open[min(len(containersOf(req.Old)), len(open)):]
	}

	for _, container := range open {
		r.defaultContainer(pod, container.Container)
	}
	return pod, r.check(pod)
}

func reasons(tried []attempt) string {
	var all []string
	for _, a := range tried {
		if !a.usable {
			all = append(all, fmt.Sprintf("provider %q: Forbidden: not usable by user or serviceaccount", a.Name))
		}
		for _, reason := range a.reasons {
			all = append(all, fmt.Sprintf("provider %s: %v", a.Name, reason))
		}
	}
	return strings.Join(all, ", ")
}

// advice names the narrowest grant that would admit the pod as it is, and then the fewest changes that would do without one.
func (req Request) advice(tried []attempt) string {
	tried = slices.SortedFunc(slices.Values(tried), func(a, b attempt) int { return byRestriction(a.Constraint, b.Constraint) })

	var text string
	var nearest *attempt
	for i, a := range tried {
		if a.usable && (nearest == nil || len(a.changes) < len(nearest.changes)) {
			nearest = &tried[i]
		}
		if a.usable || text != "" {
			continue
		}
		if _, f := req.try(a.Constraint); len(f.reasons) == 0 {
			text = fmt.Sprintf(". A cluster administrator can allow the pod as it is with `oc adm policy add-scc-to-user %s -z %s -n %s`",
				a.Name, cmp.Or(req.Pod.Spec.ServiceAccountName, "default"), req.Pod.Namespace)
		}
	}

	switch {
	case nearest == nil && req.Pod.Annotations[securityv1.RequiredSCCAnnotation] != "":
		return text + ". To have the other constraints tried, remove metadata.annotations[" + securityv1.RequiredSCCAnnotation + "]"
	case nearest == nil || req.Old != nil && req.oldIsAtFault(nearest.Constraint):
		return text
	}
	return fmt.Sprintf("%s. To be admitted by %s, %s", text, nearest.Name, strings.Join(nearest.changes, ", and "))
}

// oldIsAtFault reports whether the stored pod is beyond a constraint. No update can mend that.
func (req Request) oldIsAtFault(c *Constraint) bool {
	return len(rulesOf(c, req.Ranges).check(req.Old).reasons) > 0
}
