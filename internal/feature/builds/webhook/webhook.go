// Package webhook reads what git hosts send when a branch is pushed.
package webhook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// hidden stands for the secret in a build's cause.
const hidden = "<secret>"

// Types are the kinds of trigger, by the last part of their address.
var Types = map[string]buildv1.BuildTriggerType{
	"github": buildv1.GitHubWebHookBuildTriggerType, "gitlab": buildv1.GitLabWebHookBuildTriggerType,
	"bitbucket": buildv1.BitbucketWebHookBuildTriggerType, "generic": buildv1.GenericWebHookBuildTriggerType,
}

// An Event is one call of a webhook.
type Event struct {
	// Anything is set for a call that asks for a build and names no branch. Otherwise pushes are the branches that have moved.
	Anything bool
	Pushes   []Push
	// DefaultBranch is the repository's, if the sender says.
	DefaultBranch string

	Env, BuildArgs []corev1.EnvVar
	// Warning is for a sender whose body could not be read.
	Warning string
}

// A Push is a new commit of a branch.
type Push struct {
	Ref    string
	Commit buildv1.GitSourceRevision
}

// Parse reads the call of a kind of webhook.
func Parse(kind buildv1.BuildTriggerType, header http.Header, body []byte) (Event, error) {
	switch kind {
	case buildv1.GitHubWebHookBuildTriggerType:
		return parseGitHub(cmp.Or(header.Get("X-GitHub-Event"), header.Get("X-Gogs-Event")), body)
	case buildv1.GitLabWebHookBuildTriggerType:
		return parseGitLab(header.Get("X-Gitlab-Event"), body)
	case buildv1.BitbucketWebHookBuildTriggerType:
		return parseBitbucket(header.Get("X-Event-Key"), body)
	}
	return parseGeneric(body), nil
}

// Request returns the request for the build that an event calls for, or nil if it is about other branches.
func (e Event) Request(kind buildv1.BuildTriggerType, git *buildv1.GitBuildSource, allowEnv bool) *buildv1.BuildRequest {
	request := &buildv1.BuildRequest{}
	if !e.Anything {
		commit := e.commitOf(git)
		if commit == nil {
			return nil
		}
		if commit.Commit != "" {
			request.Revision = &buildv1.SourceRevision{Type: buildv1.BuildSourceGit, Git: commit}
		}
	}

	if allowEnv {
		request.Env = literal(e.Env)
	}
	if len(e.BuildArgs) > 0 {
		request.DockerStrategyOptions = &buildv1.DockerStrategyOptions{BuildArgs: literal(e.BuildArgs)}
	}
	request.TriggeredBy = []buildv1.BuildTriggerCause{cause(kind, request.Revision)}
	return request
}

// literal drops every valueFrom. A caller knows the webhook's secret, which is no right to the project's Secrets.
func literal(vars []corev1.EnvVar) []corev1.EnvVar {
	return slices.DeleteFunc(slices.Clone(vars), func(v corev1.EnvVar) bool { return v.ValueFrom != nil })
}

func (e Event) commitOf(git *buildv1.GitBuildSource) *buildv1.GitSourceRevision {
	branch := cmp.Or(e.DefaultBranch, "master")
	if git != nil && git.Ref != "" {
		branch = git.Ref
	}

	for _, push := range e.Pushes {
		if strings.TrimPrefix(cmp.Or(push.Ref, branch), "refs/heads/") == strings.TrimPrefix(branch, "refs/heads/") {
			return &push.Commit
		}
	}
	return nil
}

func cause(kind buildv1.BuildTriggerType, revision *buildv1.SourceRevision) buildv1.BuildTriggerCause {
	cause, common := buildv1.BuildTriggerCause{Message: string(kind) + " WebHook"}, buildv1.CommonWebHookCause{Revision: revision, Secret: hidden}
	switch kind {
	case buildv1.GitHubWebHookBuildTriggerType:
		cause.GitHubWebHook = new(buildv1.GitHubWebHookCause(common))
	case buildv1.GitLabWebHookBuildTriggerType:
		cause.GitLabWebHook = &buildv1.GitLabWebHookCause{CommonWebHookCause: common}
	case buildv1.BitbucketWebHookBuildTriggerType:
		cause.BitbucketWebHook = &buildv1.BitbucketWebHookCause{CommonWebHookCause: common}
	default:
		cause.GenericWebHook = new(buildv1.GenericWebHookCause(common))
	}
	return cause
}

func decode(body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("the body is not the JSON of a push; set the webhook's content type to application/json: %w", err)
	}
	return nil
}

func wrongEvent(header, got, wanted string) error {
	if got == "" {
		return errors.New("the header " + header + " is missing")
	}
	return fmt.Errorf("%s is %.80q; only %s starts a build", header, got, wanted)
}

// parseGeneric reads JSON or YAML. As on OpenShift, a body that cannot be read still starts a build.
func parseGeneric(body []byte) Event {
	var payload buildv1.GenericWebHookEvent
	if err := yaml.Unmarshal(body, &payload); err != nil {
		return Event{Anything: true, Warning: "the body is not JSON or YAML of the expected form, and was not used"}
	}

	event := Event{Env: payload.Env, Anything: payload.Git == nil}
	if payload.DockerStrategyOptions != nil {
		event.BuildArgs = payload.DockerStrategyOptions.BuildArgs
	}
	if payload.Git == nil {
		return event
	}

	for _, ref := range payload.Git.Refs {
		event.Pushes = append(event.Pushes, Push{ref.Ref, ref.GitSourceRevision})
	}
	if len(event.Pushes) == 0 {
		event.Pushes = []Push{{payload.Git.Ref, payload.Git.GitSourceRevision}}
	}
	return event
}
