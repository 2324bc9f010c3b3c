package buildspec

import (
	"cmp"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
)

func policyOf(build *buildv1.Build) buildv1.BuildRunPolicy {
	return buildv1.BuildRunPolicy(build.Labels[buildv1.BuildRunPolicyLabel])
}

// Blocked reports whether a build must wait for an earlier one of its config. Only parallel builds run together.
func Blocked(build *buildv1.Build, siblings []buildv1.Build) bool {
	for i := range siblings {
		other := &siblings[i]
		together := policyOf(build) == buildv1.BuildRunPolicyParallel && policyOf(other) == buildv1.BuildRunPolicyParallel
		if Number(other) < Number(build) && !Finished(other) && !together {
			return true
		}
	}
	return false
}

// Superseded reports whether a later build, under SerialLatestOnly, takes the place of one that is not yet running.
func Superseded(build *buildv1.Build, siblings []buildv1.Build) bool {
	return build.Status.Phase != buildv1.BuildPhaseRunning && slices.ContainsFunc(siblings, func(other buildv1.Build) bool {
		return Number(&other) > Number(build) && policyOf(&other) == buildv1.BuildRunPolicySerialLatestOnly && !other.Status.Cancelled
	})
}

// Excess returns the finished builds that a config's history has no room for. It counts successes apart from the rest.
func Excess(config *buildv1.BuildConfig, builds []buildv1.Build) []*buildv1.Build {
	var newestFirst, excess []*buildv1.Build
	for i := range builds {
		if build := &builds[i]; Finished(build) && build.DeletionTimestamp == nil {
			newestFirst = append(newestFirst, build)
		}
	}
	slices.SortFunc(newestFirst, func(a, b *buildv1.Build) int { return cmp.Compare(Number(b), Number(a)) })

	limits := map[bool]*int32{true: config.Spec.SuccessfulBuildsHistoryLimit, false: config.Spec.FailedBuildsHistoryLimit}
	seen := map[bool]int32{}
	for _, build := range newestFirst {
		succeeded := build.Status.Phase == buildv1.BuildPhaseComplete
		seen[succeeded]++
		if limit := limits[succeeded]; limit != nil && seen[succeeded] > *limit {
			excess = append(excess, build)
		}
	}
	return excess
}
