package testcluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
)

// WebScript serves "hello" on port 8080, logs the same, and stops promptly.
const WebScript = "trap 'exit 0' TERM; echo hello | tee /tmp/index.html; httpd -f -p 8080 -h /tmp & wait"

// BusyboxImage returns an image with all of busybox that runs script as user 1001.
func BusyboxImage(t testing.TB, script string) v1.Image {
	t.Helper()
	path, err := exec.LookPath("busybox")
	if err != nil {
		t.Fatalf("%v; install busybox-static", err)
	}
	program, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	applets, err := Command{Program: path, Args: []string{"--list"}}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]imagefile.File{"bin/": {Mode: 0o755}, "tmp/": {Mode: 0o1777}}
	for applet := range strings.FieldsSeq(applets) {
		files["bin/"+applet] = imagefile.File{Link: "busybox"}
	}
	files["bin/busybox"] = imagefile.File{Mode: 0o755, Content: program}
	image, err := imagefile.Build(runtime.GOARCH, v1.Config{
		Cmd: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=/bin"}, User: "1001",
		ExposedPorts: map[string]struct{}{"8080/tcp": {}},
	}, files)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

// Archive writes image to a file under a name, and returns the file's path.
func Archive(t testing.TB, name string, image v1.Image) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "image.tar")
	if err := imagefile.WriteFile(file, name, image); err != nil {
		t.Fatal(err)
	}
	return file
}

// LoadImage puts image on the node under a name.
func (c *Cluster) LoadImage(t testing.TB, name string, image v1.Image) {
	t.Helper()
	if _, err := c.Run("image", "load", Archive(t, name, image)); err != nil {
		t.Fatal(err)
	}
}

// Busybox returns the name of an image on the node that runs WebScript unless
// the pod gives a command.
func (c *Cluster) Busybox(t testing.TB) string {
	t.Helper()
	const name = "localhost/test/busybox:1"
	c.busybox.Do(func() { c.LoadImage(t, name, BusyboxImage(t, WebScript)) })
	return name
}
