package testcluster

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// BusyboxSite returns a folder named site that can be built offline. It holds a Dockerfile, busybox, and www/index.html, which says "hello".
func BusyboxSite(t testing.TB, dockerfile string) string {
	t.Helper()
	path, err := exec.LookPath("busybox")
	if err != nil {
		t.Fatalf("%v; install busybox-static", err)
	}

	dir := filepath.Join(t.TempDir(), "site")
	program, err := os.ReadFile(path)
	err = errors.Join(err,
		os.MkdirAll(filepath.Join(dir, "www"), 0o755),
		os.WriteFile(filepath.Join(dir, "busybox"), program, 0o755),
		os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(dockerfile), 0o644),
		os.WriteFile(filepath.Join(dir, "www", "index.html"), []byte("hello"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
