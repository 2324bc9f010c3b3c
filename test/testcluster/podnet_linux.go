package testcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// PodNetwork returns the path of the network namespace of the pod whose environment has
// variable, such as MARK=abc, once that pod runs. The value must be the test's own.
func PodNetwork(t testing.TB, variable string) (path string) {
	t.Helper()
	Eventually(t, func() error {
		files, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, file := range files {
			if content, _ := os.ReadFile(file); strings.Contains("\x00"+string(content), "\x00"+variable+"\x00") {
				path = filepath.Join(filepath.Dir(file), "ns", "net")
				return nil
			}
		}
		return fmt.Errorf("no process has %s", variable)
	})
	return path
}
