package webhook

import (
	"cmp"
	"errors"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
)

var errNoRef = errors.New("the body names no ref")

// commit is a commit as GitHub and GitLab describe it.
type commit struct {
	ID, Message       string
	Author, Committer buildv1.SourceControlUser
}

func (c commit) revision() buildv1.GitSourceRevision {
	return buildv1.GitSourceRevision{Commit: c.ID, Message: c.Message, Author: c.Author, Committer: c.Committer}
}

type repository struct {
	DefaultBranch string `json:"default_branch"`
}

// gone reports whether a commit's id is the zeros that stand for a deleted branch.
func gone(id string) bool { return id != "" && strings.Trim(id, "0") == "" }

func parseGitHub(event string, body []byte) (Event, error) {
	if event == "ping" {
		return Event{}, nil
	} else if event != "push" {
		return Event{}, wrongEvent("X-GitHub-Event", event, "push")
	}

	var payload struct {
		Ref, After string
		Head       commit `json:"head_commit"`
		Repository repository
	}
	switch err := decode(body, &payload); {
	case err != nil || gone(payload.After):
		return Event{}, err
	case payload.Ref == "":
		return Event{}, errNoRef
	}

	payload.Head.ID = cmp.Or(payload.Head.ID, payload.After)
	return Event{Pushes: []Push{{payload.Ref, payload.Head.revision()}}, DefaultBranch: payload.Repository.DefaultBranch}, nil
}

func parseGitLab(event string, body []byte) (Event, error) {
	if event != "Push Hook" {
		return Event{}, wrongEvent("X-Gitlab-Event", event, "Push Hook")
	}

	var payload struct {
		Ref, After string
		Commits    []commit
		Project    repository
	}
	switch err := decode(body, &payload); {
	case err != nil || gone(payload.After):
		return Event{}, err
	case payload.Ref == "":
		return Event{}, errNoRef
	}

	// The list may be empty, or cut short.
	head := commit{ID: payload.After}
	for _, c := range payload.Commits {
		if payload.After == "" || c.ID == payload.After {
			head = c
		}
	}
	return Event{Pushes: []Push{{payload.Ref, head.revision()}}, DefaultBranch: payload.Project.DefaultBranch}, nil
}

func parseBitbucket(key string, body []byte) (Event, error) {
	if key == "diagnostics:ping" {
		return Event{}, nil
	} else if key != "repo:push" && key != "repo:refs_changed" {
		return Event{}, wrongEvent("X-Event-Key", key, "repo:push or repo:refs_changed")
	}

	type branch struct{ Name string }
	var payload struct {
		// Push is from the cloud edition, and Changes from the server edition.
		Push struct {
			Changes []struct {
				Old, New branch
				Closed   bool
				Commits  []struct{ Hash, Message string }
			}
		}
		Changes []struct {
			Ref    struct{ DisplayID string }
			ToHash string
		}
	}
	if err := decode(body, &payload); err != nil {
		return Event{}, err
	}

	var event Event
	for _, change := range payload.Push.Changes {
		push := Push{Ref: cmp.Or(change.New.Name, change.Old.Name)}
		if len(change.Commits) > 0 { // The newest is first.
			push.Commit = buildv1.GitSourceRevision{Commit: change.Commits[0].Hash, Message: change.Commits[0].Message}
		}
		if push.Ref != "" && !change.Closed {
			event.Pushes = append(event.Pushes, push)
		}
	}
	for _, change := range payload.Changes {
		if change.Ref.DisplayID != "" && !gone(change.ToHash) {
			event.Pushes = append(event.Pushes, Push{change.Ref.DisplayID, buildv1.GitSourceRevision{Commit: change.ToHash}})
		}
	}
	return event, nil
}
