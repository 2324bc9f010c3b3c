package releases

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/cli"
	"github.com/slipway-project/slipway/test/testcluster"
)

// refusal says why today's program or Makefile would not take a command line.
func refusal(root *cobra.Command, makefile, line string) error {
	words := strings.Fields(line)
	if words[0] == "make" {
		if !strings.Contains(makefile, "\n"+words[1]+":") {
			return errors.New("there is no such target")
		}
		return nil
	}

	cmd, rest, err := root.Find(words[1:])
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err != nil {
		return err
	}
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 || !cmd.Runnable() {
		return fmt.Errorf("%s has no such command", cmd.CommandPath())
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestEveryCommandOfEveryReleasesManualIsStillTakenOrHasItsUpgradeStep(t *testing.T) {
	read := func(path string) string {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	root, makefile := cli.Tree(), read(filepath.Join(testcluster.Root(), "Makefile"))
	for _, line := range []string{"make coffee", "slipway launch", "slipway image burn", "slipway up --fast", "slipway up --port 1", "slipway backup"} {
		if refusal(root, makefile, line) == nil {
			t.Errorf("the made-up `%s` passes", line)
		}
	}

	lists, _ := filepath.Glob("testdata/*/commands.txt")
	if len(lists) == 0 {
		t.Fatal("no release has a list of commands")
	}
	for _, list := range lists {
		for _, line := range slices.DeleteFunc(strings.Split(read(list), "\n"), func(line string) bool { return line == "" || line[0] == '#' }) {
			err := refusal(root, makefile, line)
			if err != nil && !strings.Contains(read(filepath.Join(testcluster.Root(), "CHANGELOG.md")), "`"+line+"`") {
				t.Errorf("`%s`: %v; make it work again, or quote it in CHANGELOG.md with what to run instead", line, err)
			}
		}
	}
}
