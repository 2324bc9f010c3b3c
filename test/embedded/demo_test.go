//go:build linux

package embedded

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/version"
	"github.com/slipway-project/slipway/test/testcluster"
)

func shell(t *testing.T, script string, args ...string) {
	t.Helper()
	if out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func tarball() string {
	return filepath.Join(testcluster.Root(), "dist", "slipway_"+version.String()+"_linux_"+runtime.GOARCH+".tar.gz")
}

// unpackRelease installs what `make dist` built, away from the checkout, and returns the programs' folder.
func unpackRelease(t *testing.T) string {
	dist, name, prefix := filepath.Join(testcluster.Root(), "dist"), "slipway_"+version.String(), t.TempDir()
	shell(t, `cd "$1"; sha256sum --check SHA256SUMS; tar -xzf "$2" -C "$3" --strip-components=1`, dist, tarball(), prefix)
	same := []string{"bin/slipway", "bin/slipway-engine", "bin/slipway-shim", "lib/systemd/system/slipway.service",
		"share/bash-completion/completions/slipway", "share/doc/slipway/LICENSE", "share/doc/slipway/licenses/k8s.io/kubernetes@*/LICENSE"}
	shell(t, `cd "$1"; for file in $2; do test -s "$file"; done`, prefix, strings.Join(same, " "))
	if _, err := exec.LookPath("dpkg-deb"); err == nil {
		shell(t, `cd "$1"; dpkg-deb --extract "$3" "$4"; for file in $2; do cmp "$file" "$4/usr/$file"; done`,
			prefix, strings.Join(same, " "), filepath.Join(dist, name+"_"+runtime.GOARCH+".deb"), t.TempDir())
	}
	return filepath.Join(prefix, "bin")
}

func TestDemoRunsTwiceFromThePackage(t *testing.T) {
	testcluster.NeedRoot(t)
	env := []string{"SLIPWAY_BIN=" + unpackRelease(t), "SLIPWAY_DATA_DIR=" + filepath.Join(t.TempDir(), "data"),
		"SLIPWAY_UP_FLAGS=--offline --free-ports", "KUBECACHEDIR=" + t.TempDir()}
	t.Cleanup(func() {
		down := testcluster.Command{Program: testcluster.Binary("slipway"), Args: []string{"down", "--purge"}, Env: env}
		if _, err := down.Run(context.Background()); err != nil {
			t.Error(err)
		}
	})
	for run := range 2 {
		out, err := testcluster.Command{Program: filepath.Join(testcluster.Root(), "examples/demo/run.sh"), Env: env}.Run(t.Context())
		if err != nil || !strings.Contains(out, fmt.Sprintf("visit %d at", run+1)) {
			t.Fatalf("%v\n%s", err, out)
		}
	}
}
