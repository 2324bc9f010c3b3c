//go:build linux

package process

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestAChildIsRestartedAndItsLogRotated(t *testing.T) {
	logs := t.TempDir()
	child := Start(Spec{
		Args:    []string{"/bin/sh", "-c", "yes chatter | head -n 800000; exit 1"},
		LogFile: filepath.Join(logs, "child.log"),
		Launch:  (*exec.Cmd).Start,
	})
	for child.State().Restarts < 2 {
		time.Sleep(10 * time.Millisecond)
	}
	child.Stop()
	if rotated, _ := filepath.Glob(filepath.Join(logs, "child-*.log")); len(rotated) == 0 {
		t.Error("more than 10 MB were logged, and no log was rotated")
	}
	if state := child.State(); state.LastExit == nil {
		t.Errorf("the state is %+v", state)
	}
}
