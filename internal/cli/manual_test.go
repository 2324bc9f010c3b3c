package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

var (
	// A command starts a line of a code block, a code span, or a part of a pipeline.
	commandLine = regexp.MustCompile("(?m)(?:^|`|\\$ |\\| |sudo |bin/|\\()slipway ([a-z][^`#|\n)]*)")
	longFlag    = regexp.MustCompile(`[ \[]--([a-z][a-z-]*)`)
)

// unknownIn returns the command or flag of a line that the program lacks.
func unknownIn(root *cobra.Command, line string) string {
	cmd, rest, err := root.Find(strings.Fields(line))
	if err != nil || !cmd.Runnable() && len(rest) > 0 && cmd.HasSubCommands() && !strings.HasPrefix(rest[0], "-") {
		return line
	}
	own, _, _ := strings.Cut(line, " -- ")
	for _, flag := range longFlag.FindAllStringSubmatch(own, -1) {
		if flag[1] != "help" && cmd.Flag(flag[1]) == nil {
			return "--" + flag[1]
		}
	}
	return ""
}

func TestTheManualNamesOnlyRealCommandsAndFlags(t *testing.T) {
	root := newRoot()
	addClient(root, genericiooptions.NewTestIOStreamsDiscard())
	root.InitDefaultCompletionCmd()
	if unknownIn(root, "launch") == "" || unknownIn(root, "up --fast") == "" {
		t.Fatal("a made-up command or flag goes unnoticed")
	}
	top, _ := filepath.Glob("../../*.md")
	pages, _ := filepath.Glob("../../docs/*.md")
	commands := 0
	for _, page := range append(top, pages...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range commandLine.FindAllStringSubmatch(string(text), -1) {
			if commands++; unknownIn(root, line[1]) != "" {
				t.Errorf("%s has `slipway %s`, and there is no %s", filepath.Base(page), line[1], unknownIn(root, line[1]))
			}
		}
	}
	if commands == 0 {
		t.Error("the manual has no commands")
	}
}
