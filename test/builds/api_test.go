package builds

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-project/slipway/test/testcluster"
)

const (
	// nowhere keeps a build's pod from starting, so that its phase is the test's to set.
	nowhere = `nodeSelector: {test: nowhere}`
	inline  = `source: {dockerfile: "FROM base"}`
)

func (p project) end(build string, phase buildv1.BuildPhase) {
	p.t.Helper()
	p.OC("patch", "build/"+build, "--type=merge", "-p", `{"status": {"phase": "`+string(phase)+`"}}`)
}

// settles waits for the builds of a config to be exactly these, each as NAME=PHASE.
func (p project) settles(config string, want ...string) {
	p.t.Helper()
	testcluster.Eventually(p.t, func() error {
		got := strings.Fields(p.OC("get", "builds", "-l", "buildconfig="+config, "-o", `jsonpath={range .items[*]}{.metadata.name}={.status.phase} {end}`))
		if !slices.Equal(got, want) {
			return fmt.Errorf("the builds are %v, want %v", got, want)
		}
		return nil
	})
}

func TestRunPoliciesAndHistory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for config, policy := range map[string]string{"serial": "Serial", "latest": "SerialLatestOnly", "parallel": "Parallel"} {
		p.config(config, toWeb, dockerOnBase, inline, nowhere, "runPolicy: "+policy, "successfulBuildsHistoryLimit: 1")

		// Requests that come together each get a number of their own.
		var requests sync.WaitGroup
		for range 3 {
			requests.Go(func() {
				if _, err := p.TryOC("start-build", config); err != nil {
					t.Error(err)
				}
			})
		}
		requests.Wait()
	}
	p.settles("parallel", "parallel-1=Pending", "parallel-2=Pending", "parallel-3=Pending")
	p.settles("latest", "latest-1=Cancelled", "latest-2=Cancelled", "latest-3=Pending")
	p.settles("serial", "serial-1=Pending", "serial-2=New", "serial-3=New")

	p.end("serial-1", buildv1.BuildPhaseComplete)
	p.settles("serial", "serial-1=Complete", "serial-2=Pending", "serial-3=New")
	p.end("serial-2", buildv1.BuildPhaseComplete)
	p.settles("serial", "serial-2=Complete", "serial-3=Pending")

	p.OC("delete", "pod/serial-3-build")
	p.reaches("serial-3", buildv1.BuildPhaseError, "BuildPodDeleted", "")
	p.refuses("has no log", "", "logs", "build/serial-3")
	p.refuses("cannot follow Error", "", "patch", "build/serial-3", "--type=merge", "-p", `{"status": {"phase": "Running"}}`)
	p.refuses("immutable", "", "patch", "build/serial-3", "--type=merge", "-p", `{"spec": {"serviceAccount": "default"}}`)

	// Replacing a config does not take its numbers back, and a clone takes the next.
	p.OCWithInput("---\n"+configYAML("serial", toWeb, dockerOnBase, inline, nowhere), "replace", "-f", "-")
	contains(t, p.OC("start-build", "--from-build=serial-3"), "serial-4")
	contains(t, p.OC("get", "builds", "--field-selector=status=Error"), "serial-3", "Docker", "Dockerfile", "Error (BuildPodDeleted)")
}

func TestABuildWaitsForWhatItNeeds(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.OCWithInput(`---
{apiVersion: build.openshift.io/v1, kind: Build, metadata: {name: lone}, spec: {serviceAccount: robot, `+inline+`, `+nowhere+`,
  strategy: {dockerStrategy: {from: {name: "base:next"}}}, output: {to: {name: "later:latest"}}}}`, "create", "-f", "-")

	p.reaches("lone", buildv1.BuildPhaseNew, "InvalidOutputReference", "oc create imagestream later")
	p.OC("create", "imagestream", "later")
	p.reaches("lone", buildv1.BuildPhaseNew, "InvalidImageReference", "base:next")
	p.OC("tag", "base:latest", "base:next")
	p.reaches("lone", buildv1.BuildPhaseNew, "CannotRetrieveServiceAccount", "robot")
	p.OC("create", "serviceaccount", "robot")

	from := p.reaches("lone", buildv1.BuildPhasePending, "", "").Spec.Strategy.DockerStrategy.From
	if from.Kind != "DockerImage" || !strings.Contains(from.Name, "/base@sha256:") {
		t.Errorf("the build is from %+v, which is not pinned", from)
	}
}

func TestRequestsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.config("binary", toWeb, dockerOnBase, `source: {type: Binary}`)
	p.config("early", toWeb, inline, `strategy: {dockerStrategy: {from: {name: "base:next"}}}`)
	p.config("blank", toWeb, dockerOnBase, `source: {git: {uri: ""}}`)

	p.refuses("--from-dir", "", "start-build", "binary")
	p.refuses("spec.source.git.uri", "", "start-build", "blank")
	p.refuses("has no image yet", "", "start-build", "early")
	p.refuses("only for the Source strategy", "", "start-build", "early", "--incremental")
	p.refuses("Custom strategy is not supported", "---\n"+configYAML("custom", inline, `strategy: {customStrategy: {from: {name: base}}}`), "create", "-f", "-")
	p.OC("annotate", "bc/early", "openshift.io/build-config.paused=true")
	p.refuses("is paused", "", "start-build", "early")

	if builds := p.OC("get", "builds", "-o", "name"); builds != "" {
		t.Errorf("there are builds: %s", builds)
	}
}

func TestRolesSayWhoMayBuild(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.config("web", toWeb, dockerOnBase, inline, nowhere)
	p.OC("create", "rolebinding", "ann", "--clusterrole=edit", "--user=ann")
	p.OC("create", "rolebinding", "bob", "--clusterrole=view", "--user=bob")
	for _, args := range [][]string{{"start-build", "web", "--as=ann"}, {"get", "builds,bc", "--as=bob"}, {"auth", "can-i", "get", "builds", "--subresource=log", "--as=bob"}} {
		testcluster.Eventually(t, func() error {
			_, err := p.TryOC(args...)
			return err
		})
	}
	p.refuses("cannot create", "", "start-build", "web", "--as=bob")
	p.refuses("cannot", "", "patch", "build/web-1", "--subresource=details", "--type=merge", "-p", "{}", "--as=ann")

	// The strategies are open to the group of those who are logged in, and this user is not in it.
	p.refuses("build strategy Docker is not allowed", "{\"apiVersion\": \"build.openshift.io/v1\", \"kind\": \"BuildRequest\"}",
		"create", "--raw", "/apis/build.openshift.io/v1/namespaces/"+p.Name+"/buildconfigs/web/instantiate", "-f", "-", "--as=ann", "--as-group=system:unauthenticated")
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.OC("create", "secret", "generic", "hook", "--from-literal=WebHookSecretKey=opensesame")
	p.config("web", toWeb, dockerOnBase, nowhere, `source: {git: {uri: "https://git.invalid/shop", ref: main}}`,
		`triggers: [{type: GitHub, github: {secretReference: {name: hook}}}, {type: generic, generic: {secret: letmein, allowEnv: true}}]`)

	stranger, err := rest.HTTPClientFor(rest.AnonymousClientConfig(p.c.Config))
	must(t, err)
	call := func(path, event, body string, want int) error {
		address := p.c.Config.Host + "/apis/build.openshift.io/v1/namespaces/" + p.Name + "/buildconfigs/" + path
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(body))
		must(t, err)
		request.Header.Set("X-GitHub-Event", event)
		response, err := stranger.Do(request)
		must(t, err)
		defer func() { _ = response.Body.Close() }()

		if answer, _ := io.ReadAll(response.Body); response.StatusCode != want {
			return fmt.Errorf("%s: got %s, want %d: %s", path, response.Status, want, answer)
		}
		return nil
	}

	const github = "web/webhooks/opensesame/github"
	must(t, call(github, "ping", "{}", http.StatusForbidden))
	p.OC("create", "rolebinding", "hooks", "--clusterrole=system:webhook", "--group=system:unauthenticated")
	testcluster.Eventually(t, func() error { return call(github, "ping", "{}", http.StatusOK) })

	for _, path := range []string{"web/webhooks/wrong/github", "web/webhooks/letmein/github", "web/webhooks/opensesame/gitlab", "other/webhooks/opensesame/github"} {
		must(t, call(path, "push", "{}", http.StatusUnauthorized))
	}
	must(t, call(github, "push", "{", http.StatusBadRequest))
	must(t, call(github, "push", `{"ref": "refs/heads/next", "head_commit": {"id": "aaaa"}}`, http.StatusOK))
	must(t, call(github, "push", `{"ref": "refs/heads/main", "head_commit": {"id": "bbbb"}}`, http.StatusOK))
	must(t, call("web/webhooks/letmein/generic", "", "env: [{name: MODE, value: fast}]", http.StatusOK))

	got := p.OC("get", "builds", "-o",
		`jsonpath={range .items[*]}{.spec.triggeredBy[0].message},{.spec.revision.git.commit},{.spec.strategy.dockerStrategy.env[*].value};{end}`)
	if want := "GitHub WebHook,bbbb,;Generic WebHook,,fast;"; got != want {
		t.Errorf("the builds are %q, want %q", got, want)
	}
}
