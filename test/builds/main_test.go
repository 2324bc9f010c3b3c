// Package builds runs builds on a real node, with the real oc.
package builds

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	buildv1 "github.com/openshift/api/build/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{Node: true})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// A project has the streams base, a busybox whose user is 1001, and web, for an output.
type project struct {
	*testcluster.Project

	t *testing.T
	c *testcluster.Cluster
}

func newProject(t *testing.T) project {
	c := cluster(t)
	p := project{c.Project(t), t, c}
	c.PushImage(t, p.Name+"/base:latest", testcluster.BusyboxImage(t, "true"))
	p.OC("create", "imagestream", "web")
	return p
}

const (
	dockerOnBase = `strategy: {dockerStrategy: {from: {name: "base:latest"}}}`
	toWeb        = `output: {to: {name: "web:latest"}}`
)

func configYAML(name string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: build.openshift.io/v1, kind: BuildConfig, metadata: {name: %s}, spec: {%s}}", name, strings.Join(spec, ", "))
}

func (p project) config(name string, spec ...string) {
	p.t.Helper()
	p.OCWithInput("---\n"+configYAML(name, spec...), "create", "-f", "-")
}

// files are contents by their paths. A text that starts with #! is a program.
type files map[string]string

func (f files) write(t *testing.T, dir string) string {
	t.Helper()
	for name, text := range f {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		file := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), mode)))
	}
	return dir
}

// start starts a build of a config, and returns its name.
func (p project) start(config string, args ...string) string {
	p.t.Helper()
	return path.Base(strings.TrimSpace(p.OC(append([]string{"start-build", config, "-o", "name"}, args...)...)))
}

func (p project) upload(config string, source files) string {
	p.t.Helper()
	return p.start(config, "--from-dir", source.write(p.t, p.t.TempDir()))
}

func (p project) await(name string, reached func(*buildv1.Build) bool) *buildv1.Build {
	p.t.Helper()
	build := &buildv1.Build{}
	testcluster.Eventually(p.t, func() error {
		build = &buildv1.Build{}
		if err := p.c.Client.Get(p.t.Context(), client.ObjectKey{Namespace: p.Name, Name: name}, build); err != nil || reached(build) {
			return err
		}
		return fmt.Errorf("build %s is %s (%s): %s", name, build.Status.Phase, build.Status.Reason, build.Status.Message)
	})
	return build
}

// reaches waits for a phase that lasts, and checks its reason and a part of its message.
func (p project) reaches(name string, phase buildv1.BuildPhase, reason buildv1.StatusReason, message string) *buildv1.Build {
	p.t.Helper()
	fits := func(b *buildv1.Build) bool {
		return b.Status.Phase == phase && b.Status.Reason == reason && strings.Contains(b.Status.Message, message)
	}

	build := p.await(name, func(b *buildv1.Build) bool { return fits(b) || buildspec.Finished(b) })
	if status := build.Status; !fits(build) {
		log, _ := p.TryOC("logs", "build/"+name)
		p.t.Fatalf("build %s is %s (%s): %s\nwant %s (%s): %s\n%s", name, status.Phase, status.Reason, status.Message, phase, reason, message, log)
	}
	return build
}

// log returns the whole log of a build that runs to its end.
func (p project) log(name string) (log string) {
	p.t.Helper()
	testcluster.Eventually(p.t, func() (err error) {
		log, err = p.TryOC("logs", "--follow", "build/"+name)
		return err
	})
	return log
}

// An image is the output of a build.
type image struct {
	t      *testing.T
	config v1.Config
	layers int
	files  map[string]string
	owners map[string]string
}

// output waits for a build to complete, and pulls the image that its status names.
func (p project) output(build string) image {
	p.t.Helper()
	status := p.reaches(build, buildv1.BuildPhaseComplete, "", "").Status
	repository := strings.Split(path.Base(status.OutputDockerImageReference), ":")[0]

	ref, err := name.NewDigest(p.c.Status(p.t).Registry + "/" + p.Name + "/" + repository + "@" + status.Output.To.ImageDigest)
	must(p.t, err)
	pulled, err := remote.Image(ref, remote.WithAuth(&authn.Basic{Username: "builder", Password: p.c.Token(p.t, p.Name, "builder")}))
	must(p.t, err)
	return read(p.t, pulled)
}

func read(t *testing.T, pulled v1.Image) image {
	t.Helper()
	config, err := pulled.ConfigFile()
	must(t, err)
	out := image{t, config.Config, len(config.RootFS.DiffIDs), map[string]string{}, map[string]string{}}

	flat := mutate.Extract(pulled)
	defer func() { _ = flat.Close() }()
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return out
		}
		must(t, err)

		content, err := io.ReadAll(archive)
		must(t, err)
		name := path.Join("/", header.Name)
		out.files[name], out.owners[name] = strings.TrimSpace(string(content)), fmt.Sprintf("%d:%d", header.Uid, header.Gid)
	}
}

func (i image) has(want files) {
	i.t.Helper()
	for name, text := range want {
		if got, found := i.files[name]; !found || got != text {
			i.t.Errorf("%s is %q (found: %t), want %q", name, got, found, text)
		}
	}
}

func (i image) lacks(names ...string) {
	i.t.Helper()
	for _, name := range names {
		if _, found := i.files[name]; found {
			i.t.Errorf("the image has %s", name)
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// refuses runs oc, and expects it to fail with a message.
func (p project) refuses(message, stdin string, args ...string) {
	p.t.Helper()
	command := p.Command("oc", args...)
	command.Stdin = stdin
	if _, stderr, err := command.Outputs(p.t.Context()); err == nil || !strings.Contains(stderr, message) {
		p.t.Errorf("oc %s: want a failure that says %q; got %v: %s", strings.Join(args, " "), message, err, stderr)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
