//go:build linux

package embedded

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/testcluster"
)

func TestDemoRunsTwice(t *testing.T) {
	testcluster.NeedRoot(t)
	env := []string{"SLIPWAY_DATA_DIR=" + filepath.Join(t.TempDir(), "data"), "SLIPWAY_UP_FLAGS=--offline --free-ports", "KUBECACHEDIR=" + t.TempDir()}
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
