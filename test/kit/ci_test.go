//go:build linux

package kit

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/version"
	"github.com/slipway-project/slipway/test/testcluster"
)

func inRepository(name string) string { return filepath.Join(testcluster.Root(), name) }

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// publish lays out a release and a download of oc, whose programs are links to those at hand.
const publish = `cd "$0"
mkdir -p release/bin 4.20.0 && ln -s "$1"/slipway* release/bin && tar -czf "$2" release && sha256sum "$2" >SHA256SUMS
cd 4.20.0 && ln -s "$3" oc && tar -czf openshift-client-linux-4.20.0.tar.gz oc && sha256sum *.gz >sha256sum.txt
`

// job is a CI job's machine.
type job struct {
	dir, release string
	env          []string
}

func newJob(t *testing.T) *job {
	j := &job{dir: filepath.Join(t.TempDir(), "a job"), release: t.TempDir()}
	oc, err := exec.LookPath("oc")
	must(t, err, os.Mkdir(j.dir, 0o700))
	run(t, "sh", "-ec", publish, j.release, inRepository("bin"), fmt.Sprintf("slipway_%s_linux_%s.tar.gz", version.String(), runtime.GOARCH), oc)
	server := httptest.NewServer(http.FileServer(http.Dir(j.release)))
	t.Cleanup(server.Close)

	j.env = []string{
		"PATH=/usr/bin:/bin", "no_proxy=127.0.0.1", "KUBECACHEDIR=" + j.dir, "SLIPWAY_DATA_DIR=", "SLIPWAY_PREFIX=" + j.dir, "SLIPWAY_VERSION=v" + version.String(),
		"SLIPWAY_DOWNLOAD_URL=" + server.URL, "OC_DOWNLOAD_URL=" + server.URL + "/4.20.0", "SLIPWAY_UP_FLAGS=--offline --free-ports\n--no-node\n",
		"GITHUB_ENV=" + j.dir + "/github-env", "GITHUB_PATH=" + j.dir + "/github-path", "GITHUB_OUTPUT=" + j.dir + "/github-output",
	}
	return j
}

func (j *job) run(program string, args ...string) (string, error) {
	return testcluster.Command{Program: program, Args: args, Env: j.env}.Run(context.Background())
}

func (j *job) script(args ...string) (string, error) {
	return j.run(inRepository("packaging/ci/slipway-ci.sh"), args...)
}

func TestTheCIScriptStartsAClusterAndDiagnosesADeadOne(t *testing.T) {
	t.Parallel()
	testcluster.NeedRoot(t)
	j := newJob(t)
	c := &testcluster.Cluster{Dir: filepath.Join(j.dir, "data")}
	t.Cleanup(func() { _, _ = c.Run("down", "--purge") })
	_, err := j.script("up")
	must(t, err)

	for file, want := range map[string]string{
		"github-path":   j.dir + "/bin\n",
		"github-env":    "SLIPWAY_DATA_DIR=" + c.Dir + "\nKUBECONFIG=" + c.Dir + "/kubeconfig\n",
		"github-output": "kubeconfig=" + c.Dir + "/kubeconfig\n",
	} {
		if got := readFile(t, filepath.Join(j.dir, file)); got != want {
			t.Errorf("%s is %q, want %q", file, got, want)
		}
	}
	_, err = j.run("bash", "-ec", `. "$0/env"; oc new-project ci; slipway get deploymentconfigs`, j.dir)
	must(t, err)

	slipway(t, c, "down")
	archive := filepath.Join(j.dir, "diagnostics.tar.gz")
	_, err = j.script("diagnose", archive)
	must(t, err)
	if files := unpacked(t, archive); files["logs/kube-apiserver.log"] == "" || !strings.Contains(files["missing.txt"], "the objects") {
		t.Errorf("a stopped cluster gives %d files, and misses %q", len(files), files["missing.txt"])
	}
}

func TestTheCIScriptRefusesADamagedOrMissingRelease(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	run(t, "sh", "-ec", `for file in "$0"/*.tar.gz; do echo >>"$file"; done`, j.release)
	_, err := j.script("up")
	refused(t, err, "does not have the checksum")
	if _, err := os.Stat(filepath.Join(j.dir, "bin")); err == nil {
		t.Error("the damaged release was unpacked")
	}

	j.env = append(j.env, "SLIPWAY_VERSION=9.9.9")
	_, err = j.script("up")
	refused(t, err, "cannot download")
	_, err = j.script("diagnose", filepath.Join(j.dir, "diagnostics.tar.gz"))
	must(t, err)
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// actionlint reads only workflows, so the Action's steps are linted as one, and the manual's examples use the Action in place.
func TestTheActionTheWorkflowsAndTheManualsExamplesPassActionlint(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("actionlint"); err != nil && testing.Short() {
		t.Skip("needs actionlint and shellcheck; `make test` installs them")
	}
	repository, text := t.TempDir(), readFile(t, inRepository("action.yml"))
	workflows := filepath.Join(repository, ".github", "workflows")
	must(t, os.CopyFS(workflows, os.DirFS(inRepository(".github/workflows"))), os.Mkdir(filepath.Join(repository, ".git"), 0o700),
		os.WriteFile(filepath.Join(repository, "action.yml"), []byte(text), 0o600))

	var action struct {
		Inputs map[string]map[string]any
		Runs   struct{ Steps []any }
	}
	must(t, yaml.Unmarshal([]byte(text), &action))
	if got := action.Inputs["version"]["default"]; got != version.String() {
		t.Errorf("the Action installs %v, and this is %s", got, version.String())
	}
	for name := range action.Inputs {
		action.Inputs[name] = map[string]any{"type": "string"}
	}
	steps, err := yaml.Marshal(map[string]any{
		"on":   map[string]any{"workflow_call": map[string]any{"inputs": action.Inputs}},
		"jobs": map[string]any{"action": map[string]any{"runs-on": "ubuntu-24.04", "steps": action.Runs.Steps}},
	})
	must(t, err, os.WriteFile(filepath.Join(workflows, "action.yml"), steps, 0o600))

	examples := 0
	for _, block := range yamlBlock.FindAllStringSubmatch(readFile(t, inRepository("docs/ci.md")), -1) {
		must(t, yaml.Unmarshal([]byte(block[1]), new(any)))
		if local := strings.ReplaceAll(block[1], "slipway-project/slipway@v"+version.String(), "./"); local != block[1] {
			examples++
			must(t, os.WriteFile(filepath.Join(workflows, fmt.Sprint("example", examples, ".yml")), []byte(local), 0o600))
		}
	}
	if examples == 0 {
		t.Error("docs/ci.md has no example of this version's Action")
	}

	run(t, "sh", "-ec", `cd "$0"; actionlint`, repository)
	run(t, "shellcheck", inRepository("packaging/ci/slipway-ci.sh"))
}
