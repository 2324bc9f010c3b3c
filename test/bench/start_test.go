//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-project/slipway/test/testcluster"
)

// idleTime is how long a cluster is left alone before it counts as idle.
const idleTime = 20 * time.Second

func BenchmarkStart(b *testing.B) {
	var memory [2][]float64
	start := func(side int) func() float64 {
		return func() float64 {
			var c *testcluster.Cluster
			took := seconds(func() { c = testcluster.Start(b, testcluster.Options{Node: true, Bare: side == 0}) })
			time.Sleep(idleTime)
			memory[side] = append(memory[side], familyMemory(c.Status(b).PID))
			_, err := c.Run("down", "--purge")
			must(b, err)
			return took
		}
	}
	times := alternate(3, start(1), start(0))
	times.report(b, "up to ready", "s", "at most 1.3x")
	var sizes pairs
	for i, bare := range memory[0] {
		sizes.add(memory[1][i], bare)
	}
	sizes.report(b, "idle memory", "MiB", "at most 1.35x")
}

// familyMemory is the proportional set size of a process and its descendants, in MiB.
func familyMemory(pid int) float64 {
	total := memoryOf(pid, "Pss")
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for field := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(field)
			total += familyMemory(child)
		}
	}
	return total
}

func memoryOf(pid int, kind string) float64 {
	summary, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	var kibibytes float64
	for line := range strings.Lines(string(summary)) {
		_, _ = fmt.Sscanf(line, kind+": %f", &kibibytes)
	}
	return kibibytes / 1024
}

func pidOf(b *testing.B, c *testcluster.Cluster, component string) int {
	for _, part := range c.Status(b).Components {
		if part.Name == component {
			return part.PID
		}
	}
	b.Fatalf("the cluster has no %s", component)
	return 0
}
