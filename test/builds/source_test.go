package builds

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	buildv1 "github.com/openshift/api/build/v1"

	"github.com/slipway-project/slipway/test/testcluster"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Ann", "-c", "user.email=ann@example.com"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// repository serves a folder over http to those who know the password. It returns the address, and a way to commit.
func (p project) repository(password string) (address string, commit func(files) string) {
	dir := filepath.Join(p.t.TempDir(), "shop")
	git(p.t, filepath.Dir(dir), "init", "-b", "main", "shop")
	backend := &cgi.Handler{
		Path: filepath.Join(git(p.t, dir, "--exec-path"), "git-http-backend"), Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(dir), "GIT_HTTP_EXPORT_ALL=1"},
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	p.t.Cleanup(server.Close)

	return p.fromPod(server) + "/shop", func(changed files) string {
		changed.write(p.t, dir)
		git(p.t, dir, "add", "-A")
		git(p.t, dir, "commit", "-m", "Change the shop")
		return git(p.t, dir, "rev-parse", "HEAD")
	}
}

func TestSourceFromGitIsBuiltIncrementallyAndStartsTheNextBuild(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	address, commit := p.repository("opensesame")
	first := commit(files{
		".s2i/bin/assemble": `#!/bin/sh -e
test ! -e /tmp/saved
mkdir /tmp/app && cp -r /tmp/src/* /tmp/app && cd /tmp/app
echo $GREETING $WHO $OPENSHIFT_BUILD_NAME $(id -u):$(id -g) > facts
wc -c < /opt/app-root/src/keys/token > token-length
echo $(cat /tmp/artifacts/count 2>/dev/null)+ > count`,
		".s2i/bin/run":            "#!/bin/sh\nsleep 600",
		".s2i/bin/save-artifacts": "#!/bin/sh\ntouch /tmp/saved && tar -cf - -C /tmp/app count",
		".s2i/environment":        "# Who is greeted.\nGREETING=$hello\nWHO=file\n",
		".s2iignore":              "*.md\n!README.md\n",
		"README.md":               "kept", "NOTES.md": "dropped", "page": "first",
	})

	p.OC("create", "secret", "generic", "keys", "--from-literal=token=s3cret")
	p.OC("create", "secret", "generic", "git", "--from-literal=password=opensesame")
	p.OC("annotate", "secret/git", "build.openshift.io/source-secret-match-uri-1="+strings.TrimSuffix(address, "shop")+"*")
	p.OC("create", "imagestream", "slim")
	p.config("slim", `source: {dockerfile: "FROM web"}`, `strategy: {dockerStrategy: {from: {name: "web:latest"}}}`,
		`output: {to: {name: "slim:latest"}}`, `triggers: [{type: ImageChange}]`)
	p.config("web", toWeb, `source: {git: {uri: "`+address+`"}, secrets: [{secret: {name: keys}, destinationDir: keys}]}`,
		`strategy: {sourceStrategy: {from: {name: "base:latest"}, incremental: true, env: [{name: WHO, value: config}]}}`,
		`postCommit: {script: "cat /tmp/app/page && touch /tmp/hooked"}`, `triggers: [{type: ConfigChange}, {type: ImageChange}]`)

	out := p.output("web-1")
	out.has(files{"/tmp/app/page": "first", "/tmp/app/README.md": "kept", "/tmp/app/facts": "$hello config web-1 1001:0", "/tmp/app/token-length": "6", "/tmp/app/count": "+"})
	out.lacks("/tmp/app/NOTES.md", "/opt/app-root/src/keys/token", "/tmp/hooked")
	if c := out.config; !slices.Equal(c.Cmd, []string{"/tmp/scripts/run"}) || c.User != "1001" || c.Labels["io.openshift.build.commit.id"] != first || out.owners["/tmp/src/page"] != "1001:0" {
		t.Errorf("the image's configuration is %+v, and its source belongs to %s", c, out.owners["/tmp/src/page"])
	}
	if got := p.OC("get", "build/web-1", "-o", "jsonpath={.spec.revision.git.commit} {.spec.revision.git.author.name}"); got != first+" Ann" {
		t.Errorf("the build's revision is %q", got)
	}
	p.output("slim-1").has(files{"/tmp/app/page": "first"})

	commit(files{"page": "second"})
	if name := p.start("web", "--env=WHO=request"); name != "web-2" {
		t.Fatalf("the second build is %s", name)
	}
	p.output("web-2").has(files{"/tmp/app/page": "second", "/tmp/app/facts": "$hello request web-2 1001:0", "/tmp/app/count": "++"})
	p.output("slim-2").has(files{"/tmp/app/page": "second"})
	contains(t, p.OC("status"), "bc/web")
}

func TestABuilderThatIsRootNeedsTheConstraintAnyuid(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	base := testcluster.BusyboxImage(t, "true")
	file, err := base.ConfigFile()
	must(t, err)
	file.Config.User = "0"
	base, err = mutate.Config(base, file.Config)
	must(t, err)
	p.c.PushImage(t, p.Name+"/base:root", base)

	p.config("web", toWeb, `source: {binary: {}}`, `strategy: {sourceStrategy: {from: {name: "base:root"}}}`)
	source := files{".s2i/bin/assemble": "#!/bin/sh\nid -u > /who", ".s2i/bin/run": "#!/bin/sh"}
	p.reaches(p.upload("web", source), buildv1.BuildPhaseFailed, "AssembleUserForbidden", "anyuid")

	p.OC("adm", "policy", "add-scc-to-user", "anyuid", "-z", "builder")
	testcluster.Eventually(t, func() error {
		_, err := p.TryOC("auth", "can-i", "use", "securitycontextconstraints.security.openshift.io/anyuid", "--as=system:serviceaccount:"+p.Name+":builder")
		return err
	})
	p.output(p.upload("web", source)).has(files{"/who": "0"})
}
