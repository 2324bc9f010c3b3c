package webhook

import (
	"net/http"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"
)

func TestWhichCallsBuildWhichCommit(t *testing.T) {
	const none, refused, head = "no build", "refused", "the branch's head"
	headers := map[string]string{"github": "X-GitHub-Event", "gitlab": "X-Gitlab-Event", "bitbucket": "X-Event-Key", "generic": "X-None"}

	for _, c := range []struct{ kind, event, ref, body, want string }{
		{"github", "push", "main", `{"ref": "refs/heads/main", "head_commit": {"id": "a1"}}`, "a1"},
		{"github", "push", "", `{"ref": "refs/heads/master", "head_commit": {"id": "a1"}}`, "a1"},
		{"github", "push", "", `{"ref": "refs/heads/main", "head_commit": {"id": "a1"}}`, none},
		{"github", "push", "", `{"ref": "refs/heads/main", "after": "a1", "repository": {"default_branch": "main"}}`, "a1"},
		{"github", "push", "main", `{"ref": "refs/heads/main", "after": "0000", "head_commit": null}`, none},
		{"github", "push", "main", `{}`, refused},
		{"github", "ping", "main", `{}`, none},
		{"github", "issues", "main", `{}`, refused},
		{"gitlab", "Push Hook", "main", `{"ref": "refs/heads/main", "commits": [{"id": "a1"}, {"id": "a2"}]}`, "a2"},
		{"gitlab", "Push Hook", "main", `{"ref": "refs/heads/main", "commits": []}`, head},
		{"gitlab", "", "main", `{}`, refused},
		{"bitbucket", "repo:push", "main", `{"push": {"changes": [{"old": {"name": "main"}, "commits": [{"hash": "a2"}, {"hash": "a1"}]}]}}`, "a2"},
		{"bitbucket", "repo:refs_changed", "main", `{"changes": [{"ref": {"displayId": "x"}, "toHash": "b"}, {"ref": {"displayId": "main"}, "toHash": "a1"}]}`, "a1"},
		{"generic", "", "main", ``, head},
		{"generic", "", "main", `{not: [yaml`, head},
		{"generic", "", "main", `git: {ref: main, commit: a1}`, "a1"},
		{"generic", "", "main", `git: {ref: next, commit: a1}`, none},
		{"generic", "", "main", `{"git": {"refs": [{"ref": "next", "commit": "b"}, {"ref": "refs/heads/main", "commit": "a1"}]}}`, "a1"},
	} {
		header := http.Header{}
		header.Set(headers[c.kind], c.event)

		got := refused
		if event, err := Parse(Types[c.kind], header, []byte(c.body)); err == nil {
			switch request := event.Request(Types[c.kind], &buildv1.GitBuildSource{Ref: c.ref}, false); {
			case request == nil:
				got = none
			case request.Revision == nil:
				got = head
			default:
				got = request.Revision.Git.Commit
			}
		}
		if got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.kind, c.body, got, c.want)
		}
	}
}

func TestACallerSetsOnlyLiteralVariablesAndOnlyIfAllowed(t *testing.T) {
	event := parseGeneric([]byte(`env: [{name: A, value: b}, {name: C, valueFrom: {secretKeyRef: {name: db, key: password}}}]`))
	if env := event.Request(Types["generic"], nil, false).Env; len(env) > 0 {
		t.Errorf("without allowEnv: %v", env)
	}
	if env := event.Request(Types["generic"], nil, true).Env; len(env) != 1 || env[0].Name != "A" {
		t.Errorf("with allowEnv: %v", env)
	}
}
