//go:build linux

// Package releases checks that what each release stored still opens whole.
//
// testdata has a folder for each release, written once by TestRecord and never changed. The folder f098585
// is that of 0.1.0 as that commit's programs left it, after a start with a node, a claim and a loaded image.
package releases

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/version"
	"github.com/slipway-project/slipway/test/testcluster"
)

// The files of one release.
const (
	folderFile  = "data.tar.gz"
	backupFile  = "backup.tar.gz"
	objectsFile = "objects.json"
)

// What every release's cluster holds.
const (
	project  = "kept"
	user     = "alice"
	password = "a password of the test"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(program string, args ...string) error {
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

func TestEveryReleaseOpens(t *testing.T) {
	if _, err := os.Stat(filepath.Join("testdata", version.String())); err != nil {
		t.Errorf("this release has no record; CONTRIBUTING.md says how to make it: %v", err)
	}
	releases, err := filepath.Glob("testdata/*")
	must(t, err)
	for _, release := range releases {
		for file, fill := range map[string]func(file, dir string) error{
			folderFile: func(file, dir string) error {
				return run("sh", "-c", `mkdir "$1" && tar --no-same-owner -xzf "$0" -C "$1"`, file, dir)
			},
			backupFile: func(file, dir string) error {
				return run(testcluster.Binary("slipway"), "restore", file, "--data-dir", dir)
			},
		} {
			t.Run(filepath.Base(release)+"/"+file, func(t *testing.T) {
				t.Parallel()
				hadNode := filepath.Base(release) == "f098585"
				c := testcluster.Start(t, testcluster.Options{Node: hadNode, Fill: func(dir string) error { return fill(filepath.Join(release, file), dir) }})
				p := c.Session(t)
				p.OC("project", project)
				checkObjects(t, p, filepath.Join(release, objectsFile))
				if hadNode {
					checkNode(t, c, p, file == folderFile)
				}
				checkUse(t, c, p)
			})
		}
	}
}

func checkObjects(t *testing.T, p *testcluster.Project, file string) {
	var stored map[string]any
	content, err := os.ReadFile(file)
	must(t, err)
	must(t, json.Unmarshal(content, &stored))
	for name, then := range stored {
		var now any
		must(t, json.Unmarshal([]byte(p.OC("get", name, "-o", "json")), &now))
		for _, field := range lost(name, then, now) {
			t.Error(field)
		}
	}
}

// lost names the values of then that now lacks. A later release may add fields.
func lost(path string, then, now any) (fields []string) {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range then {
			fields = append(fields, lost(path+"."+key, value, now[key])...)
		}
		return fields
	case []any:
		if now, _ := now.([]any); len(now) == len(then) {
			for i := range then {
				fields = append(fields, lost(fmt.Sprintf("%s[%d]", path, i), then[i], now[i])...)
			}
			return fields
		}
	}
	if !reflect.DeepEqual(then, now) {
		fields = append(fields, fmt.Sprintf("%s was %v, and is %v", path, then, now))
	}
	return fields
}

// checkNode finds the claim, and what the release's data folder had and its backup lacked.
func checkNode(t *testing.T, c *testcluster.Cluster, p *testcluster.Project, whole bool) {
	volume := filepath.Join(c.Dir, "volumes", p.OC("get", "pvc/data", "-o", "jsonpath={.spec.volumeName}"))
	_, err := os.Stat(volume)
	must(t, err)
	if !whole {
		return
	}

	if row, err := os.ReadFile(filepath.Join(volume, "row")); string(row) != "kept\n" {
		t.Errorf("the volume holds %q, %v", row, err)
	}
	testcluster.Eventually(t, func() error {
		images, err := control.Client{Dir: datadir.Dir(c.Dir)}.ListImages(t.Context())
		if err == nil && (len(images) != 1 || images[0].Name != "localhost/kept:1" || runtime.GOARCH == "amd64" && !images[0].Pinned) {
			return fmt.Errorf("the loaded images are %+v", images)
		}
		return err
	})
}

func TestAnOlderBackupSaysWhatItLacks(t *testing.T) {
	out, err := (&testcluster.Cluster{Dir: t.TempDir()}).Run("restore", filepath.Join("testdata", "f098585", backupFile))
	if err != nil || !strings.Contains(out, "every volume comes back empty") || !strings.Contains(out, "load them again") {
		t.Errorf("restore says %q, %v", out, err)
	}
}

// checkUse goes on where the release left off.
func checkUse(t *testing.T, c *testcluster.Cluster, p *testcluster.Project) {
	tag, err := name.NewTag(c.Status(t).Registry + "/" + project + "/app:latest")
	must(t, err)
	image, err := remote.Image(tag, remote.WithAuth(&authn.Basic{Username: "default", Password: c.Token(t, project, "default")}))
	must(t, err)
	must(t, validate.Image(image))

	p.OC("rollout", "undo", "dc/web")
	p.OC("rollout", "status", "dc/web", "--revision=3")

	// The broker still has the instance, and the credentials that its bundle gave.
	p.Slipway("bind", "db", "--name", "later", "--wait")
	if got := p.OC("get", "secret/later", "-o", "go-template={{base64decode .data.password}}"); got != password {
		t.Errorf("a new binding has the password %q", got)
	}
	if running := p.OC("get", "kubeapiservers/cluster", "-o", "jsonpath={.status.nodeStatuses[0].currentRevision}"); running == "1" {
		t.Error("kube-apiserver is back on its first revision")
	}

	p.OC("login", "-u", user, "-p", password)
	if projects := strings.TrimSpace(p.OC("projects", "-q")); projects != project {
		t.Errorf("%s has the projects %q", user, projects)
	}
}
