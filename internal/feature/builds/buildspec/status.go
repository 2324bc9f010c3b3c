package buildspec

import (
	"slices"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// phases are in the order in which a build passes them. The last four are its possible ends.
var phases = []buildv1.BuildPhase{
	buildv1.BuildPhaseNew, buildv1.BuildPhasePending, buildv1.BuildPhaseRunning,
	buildv1.BuildPhaseComplete, buildv1.BuildPhaseFailed, buildv1.BuildPhaseError, buildv1.BuildPhaseCancelled,
}

// Finished reports whether a build has ended, well or not.
func Finished(build *buildv1.Build) bool {
	return slices.Index(phases, build.Status.Phase) > slices.Index(phases, buildv1.BuildPhaseRunning)
}

// ValidatePhase checks that a build's phase only moves on, and that a final one stays.
func ValidatePhase(build, old *buildv1.Build) field.ErrorList {
	path, phase := field.NewPath("status", "phase"), build.Status.Phase
	switch {
	case !slices.Contains(phases, phase):
		return field.ErrorList{field.NotSupported(path, phase, phases)}
	case phase != old.Status.Phase && (Finished(old) || slices.Index(phases, phase) < slices.Index(phases, old.Status.Phase)):
		return field.ErrorList{field.Invalid(path, phase, "cannot follow "+string(old.Status.Phase))}
	}
	return nil
}

// SetPhase moves a build to a phase, or changes its reason within one. Saying the same again changes nothing.
func SetPhase(build *buildv1.Build, phase buildv1.BuildPhase, reason buildv1.StatusReason, message string, now time.Time) {
	status, at := &build.Status, metav1.NewTime(now).Rfc3339Copy()
	status.Phase, status.Reason, status.Message = phase, reason, message

	kind := buildv1.BuildConditionType(phase)
	if !slices.ContainsFunc(status.Conditions, func(c buildv1.BuildCondition) bool { return c.Type == kind }) {
		status.Conditions = append(status.Conditions, buildv1.BuildCondition{Type: kind})
	}
	for i := range status.Conditions {
		if c := &status.Conditions[i]; c.Type == kind {
			setCondition(c, corev1.ConditionTrue, string(reason), message, at)
		} else {
			setCondition(c, corev1.ConditionFalse, "", "", at)
		}
	}

	if phase != buildv1.BuildPhaseNew {
		status.OutputDockerImageReference = Output(build)
	}
	if status.StartTimestamp == nil && (phase == buildv1.BuildPhaseRunning || Finished(build)) {
		status.StartTimestamp = &at
	}
	if status.CompletionTimestamp == nil && Finished(build) {
		status.CompletionTimestamp, status.Duration = &at, at.Sub(status.StartTimestamp.Time)
	}
}

func setCondition(c *buildv1.BuildCondition, status corev1.ConditionStatus, reason, message string, at metav1.Time) {
	if c.Status != status {
		c.LastTransitionTime = at
	}
	if c.Status != status || c.Reason != reason || c.Message != message {
		c.Status, c.Reason, c.Message, c.LastUpdateTime = status, reason, message, at
	}
}

// ApplyReport writes what a build's pod has said into the build. Once that has ended, it changes nothing.
func ApplyReport(build *buildv1.Build, report buildjob.Report, now time.Time) {
	if Finished(build) {
		return
	}
	metav1.SetMetaDataAnnotation(&build.ObjectMeta, buildv1.BuildPodNameAnnotation, PodName(build))
	if report.Revision != nil {
		build.Spec.Revision = revision(*report.Revision)
	}
	if !report.Done {
		SetPhase(build, buildv1.BuildPhaseRunning, "", "", now)
		return
	}

	status := &build.Status
	status.LogSnippet, status.Stages = report.Snippet, nil
	for _, stage := range report.Stages {
		status.Stages = append(status.Stages, buildv1.StageInfo{
			Name: buildv1.StageName(stage.Name), StartTime: metav1.NewTime(stage.Start), DurationMilliseconds: stage.Duration.Milliseconds(),
		})
	}
	if report.Digest != "" {
		status.Output.To = &buildv1.BuildStatusOutputTo{ImageDigest: report.Digest}
	}

	switch failure := report.Failure; {
	case failure == nil:
		SetPhase(build, buildv1.BuildPhaseComplete, "", "", now)
	case status.Cancelled: // That is why it failed.
		Cancel(build, "", now)
	case failure.Reason == buildjob.UnresolvableVariable:
		SetPhase(build, buildv1.BuildPhaseError, buildv1.StatusReason(failure.Reason), failure.Message, now)
	default:
		SetPhase(build, buildv1.BuildPhaseFailed, buildv1.StatusReason(failure.Reason), failure.Message, now)
	}
}

// Cancel ends a build. Without a message, it says that a user did.
func Cancel(build *buildv1.Build, message string, now time.Time) {
	if message == "" {
		message = "The build was cancelled by the user."
	}
	build.Status.Cancelled = true
	SetPhase(build, buildv1.BuildPhaseCancelled, buildv1.StatusReasonCancelledBuild, message, now)
}

func revision(r buildjob.Revision) *buildv1.SourceRevision {
	return &buildv1.SourceRevision{Type: buildv1.BuildSourceGit, Git: &buildv1.GitSourceRevision{
		Commit: r.Commit, Message: r.Message, Author: buildv1.SourceControlUser(r.Author), Committer: buildv1.SourceControlUser(r.Committer),
	}}
}
