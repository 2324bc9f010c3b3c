package builds

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestAStepFindsNoCredentialsAndNoOtherProjectsCache(t *testing.T) {
	t.Parallel()
	source := files{"Dockerfile": "FROM base\nUSER 0\nCOPY look /\nRUN /look", "look": `#!/bin/sh
mkdir /seen && cd /seen
try() { file=$1; shift; if "$@" > /dev/null 2>&1; then echo yes; else echo no; fi > $file; }
try token ls /var/run/secrets /run/secrets
try ticket sh -c 'env | grep SLIPWAY'
try engine-environment cat /proc/1/environ
try engine-files readlink /proc/1/fd/1
try gate-process sh -c 'ps | grep "builder [g]ate"'
try gate-listens grep '00010000 .*@slipway-gate' /proc/net/unix
try mount mount -t tmpfs none /tmp
try mknod mknod /tmp/null c 1 3
` + stamp + " > stamp"}

	var stamps []string
	for range 2 {
		p := newProject(t)
		p.config("web", toWeb, dockerOnBase, `source: {binary: {}}`)
		out := p.output(p.upload("web", source))
		for _, what := range []string{"token", "ticket", "engine-environment", "engine-files", "gate-process", "gate-listens", "mount", "mknod"} {
			out.has(files{"/seen/" + what: "no"})
		}
		stamps = append(stamps, out.files["/seen/stamp"])
	}
	if stamps[0] == stamps[1] {
		t.Error("the second project got the first one's layer")
	}
}

func TestATicketPushesOnlyItsOutputAndEndsWithItsBuild(t *testing.T) {
	t.Parallel()
	p, other := newProject(t), newProject(t)
	p.config("web", toWeb, dockerOnBase, `source: {dockerfile: "FROM base\nRUN sleep 600"}`)
	build := p.start("web")
	p.reaches(build, buildv1.BuildPhaseRunning, "", "")

	tickets := func() []corev1.Secret {
		var list corev1.SecretList
		must(t, p.c.Client.List(t.Context(), &list, client.InNamespace(p.Name), client.MatchingLabels{buildv1.BuildLabel: build}))
		return list.Items
	}
	host, auth := p.c.Status(t).Registry, remote.WithAuth(&authn.Basic{Username: "build", Password: string(tickets()[0].Data["ticket"])})
	tag := func(target string) name.Tag {
		ref, err := name.NewTag(host + "/" + target)
		must(t, err)
		return ref
	}
	denied := func(what string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "DENIED") && !strings.Contains(err.Error(), "403") {
			t.Errorf("%s: got %v, want a refusal", what, err)
		}
	}

	must(t, remote.Write(tag(p.Name+"/web:latest"), testcluster.BusyboxImage(t, "own"), auth))
	for _, target := range []string{p.Name + "/web:other", p.Name + "/base:latest", other.Name + "/web:latest"} {
		denied("pushing "+target, remote.Write(tag(target), testcluster.BusyboxImage(t, "foreign"), auth))
	}
	_, err := remote.Get(tag(other.Name+"/base:latest"), auth)
	denied("pulling from another project", err)

	p.OC("cancel-build", build)
	p.reaches(build, buildv1.BuildPhaseCancelled, "CancelledBuild", "by the user")
	denied("pushing after the end", remote.Write(tag(p.Name+"/web:latest"), testcluster.BusyboxImage(t, "late"), auth))
	testcluster.Eventually(t, func() error {
		if pods := p.OC("get", "pods", "-o", "name"); pods != "" || len(tickets()) > 0 {
			return fmt.Errorf("left: %d tickets, and the pods %q", len(tickets()), pods)
		}
		return nil
	})
}

func TestTheProjectsConstraintsHoldForItsBuilds(t *testing.T) {
	t.Parallel()
	p, other := newProject(t), newProject(t)
	p.config("theirs", toWeb, `source: {dockerfile: "FROM base"}`, `strategy: {dockerStrategy: {from: {name: "base:latest", namespace: `+other.Name+`}}}`)
	p.refuses("system:image-puller", "", "start-build", "theirs")

	p.OC("create", "quota", "none", "--hard=pods=0")
	testcluster.Eventually(t, func() error {
		if used := p.OC("get", "quota/none", "-o", "jsonpath={.status.used.pods}"); used != "0" {
			return fmt.Errorf("the quota has counted %q pods", used)
		}
		return nil
	})
	p.config("web", toWeb, dockerOnBase, `source: {dockerfile: "FROM base\nRUN sleep 600"}`, `completionDeadlineSeconds: 1`)
	build := p.start("web")
	p.reaches(build, buildv1.BuildPhaseNew, "CannotCreateBuildPod", "quota")

	p.OC("delete", "quota/none")
	p.reaches(build, buildv1.BuildPhaseFailed, "GenericBuildFailed", "completionDeadlineSeconds")
}

// This one changes the cluster's lists of registries, so it runs by itself.
func TestAnOutsideRegistryIsReadWrittenAndImportedFromOrRefused(t *testing.T) {
	p := newProject(t)
	outside := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "opensesame" {
			w.Header().Set("WWW-Authenticate", `Basic realm="outside"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		outside.ServeHTTP(w, r)
	}))
	defer server.Close()

	host, auth := strings.TrimPrefix(p.fromPod(server), "http://"), remote.WithAuth(&authn.Basic{Username: "ann", Password: "opensesame"})
	here, err := name.NewRegistry(server.Listener.Addr().String())
	must(t, err)
	base, err := imagefile.Extend(testcluster.BusyboxImage(t, "true"), map[string]imagefile.File{"origin": {Mode: 0o644, Content: []byte("outside")}})
	must(t, err)
	list := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: testcluster.BusyboxImage(t, "other"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}}},
		mutate.IndexAddendum{Add: base, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: runtime.GOARCH}}})
	must(t, remote.WriteIndex(here.Repo("team/base").Tag("1"), list, auth))

	lists := func(value string) {
		p.OC("patch", "images.config.openshift.io/cluster", "--type=merge", "-p", `{"spec": {"registrySources": `+value+`}}`)
	}
	lists(`{"insecureRegistries": ["` + host + `"], "blockedRegistries": ["` + host + `/blocked"]}`)
	defer lists("null")

	p.OC("create", "secret", "docker-registry", "outside", "--docker-server="+host, "--docker-username=ann", "--docker-password=opensesame")
	p.config("web", `source: {binary: {}}`, `strategy: {type: Docker}`, `output: {to: {kind: DockerImage, name: "`+host+`/team/web"}}`)
	p.OC("set", "build-secret", "--pull", "--push", "bc/web", "outside")

	p.reaches(p.upload("web", files{"Dockerfile": "FROM " + host + "/blocked/base"}), buildv1.BuildPhaseFailed, "PullBuilderImageFailed", "blocked registries")
	p.reaches(p.upload("web", files{"Dockerfile": "FROM " + host + "/team/base:1\nRUN echo out > /tmp/side"}), buildv1.BuildPhaseComplete, "", "")
	pushed, err := remote.Image(here.Repo("team/web").Tag("latest"), auth)
	must(t, err)
	read(t, pushed).has(files{"/tmp/side": "out", "/origin": "outside"})

	// A pod runs on an imported image too, which the node gets through the integrated registry.
	p.OC("create", "configmap", "tenant-egress", "-n", "slipway-system", "--from-literal=allow="+p.c.Host)
	defer p.OC("delete", "configmap", "tenant-egress", "-n", "slipway-system")
	testcluster.Eventually(t, func() error {
		_, importErr := p.TryOC("import-image", "imported", "--from="+host+"/team/base:1", "--confirm", "--import-mode=PreserveOriginal")
		_, err := p.TryOC("get", "istag/imported:latest")
		return errors.Join(importErr, err)
	})
	p.config("inside", toWeb, `source: {dockerfile: "FROM base\nRUN cp /origin /tmp/copy"}`, `strategy: {dockerStrategy: {from: {name: imported}}}`)
	p.output(p.start("inside")).has(files{"/tmp/copy": "outside", "/origin": "outside"})
}

func TestABuildNeedsOnlyTheDNSAndTheRegistry(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.OCWithInput(`
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
  - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}}]
    ports: [{port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
  - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-image-registry}}}]
    ports: [{port: 5000}]
`, "create", "-f", "-")

	p.config("web", toWeb, dockerOnBase, `source: {binary: {}, dockerfile: "FROM base\nCOPY page /"}`)
	p.OC("set", "build-hook", "bc/web", "--post-commit", "--command", "--", "cat", "/page")
	build := p.start("web", "--from-file", files{"page": "unreachable"}.write(t, t.TempDir())+"/page")
	p.output(build).has(files{"/page": "unreachable"})
	contains(t, p.log(build), "unreachable", "Push successful")
}
