//go:build linux

package embedded

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// The programs are built already, and a test's cluster is offline and on ports of its own.
const tutorialPreamble = `cd "$1"
make() { :; }
slipway() { if [ "$1" = up ]; then command slipway "$@" --offline --free-ports; else command slipway "$@"; fi; }
`

var codeBlock = regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")

func TestTheTutorialWorksAsWritten(t *testing.T) {
	testcluster.NeedRoot(t)
	page, err := os.ReadFile(filepath.Join(testcluster.Root(), "docs", "tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}

	script, shown := tutorialPreamble, []string{}
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		if firstLine, _, _ := strings.Cut(block[2], "\n"); block[1] == "text" {
			shown = append(shown, firstLine)
		} else {
			script += block[2]
		}
	}

	data := filepath.Join(t.TempDir(), "data")
	env := []string{"SLIPWAY_DATA_DIR=" + data, "KUBECONFIG=" + filepath.Join(data, "kubeconfig"), "KUBECACHEDIR=" + t.TempDir(), "no_proxy=*"}
	t.Cleanup(func() {
		down := testcluster.Command{Program: testcluster.Binary("slipway"), Args: []string{"down", "--purge"}, Env: env}
		if _, err := down.Run(context.Background()); err != nil {
			t.Error(err)
		}
	})

	out, err := testcluster.Command{Program: "bash", Args: []string{"-euc", script, "bash", testcluster.Root()}, Env: env}.Run(t.Context())
	if err != nil || len(shown) == 0 {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range shown {
		if !strings.Contains(out, want) {
			t.Errorf("the tutorial shows %q, and its commands print:\n%s", want, out)
		}
	}
}
