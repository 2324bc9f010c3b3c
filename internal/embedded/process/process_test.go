//go:build linux

package process

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestBackOffGrowsToItsCapAndStartsOverAfterAHealthyRun(t *testing.T) {
	var delays []time.Duration
	var delay time.Duration
	for _, ran := range append(make([]time.Duration, 9), healthyAfter) {
		delay = nextDelay(delay, ran)
		delays = append(delays, delay/time.Millisecond)
	}
	if want := []time.Duration{250, 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000, 250}; !slices.Equal(delays, want) {
		t.Errorf("the delays in ms are %d, want %d", delays, want)
	}
}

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
