//go:build linux

package embedded

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestBackupBringsBackObjectsKeysAndImages(t *testing.T) {
	besideOneOtherCluster(t)
	c := testcluster.Start(t, testcluster.Options{})
	p := c.Project(t)
	p.OC("create", "secret", "generic", "kept", "--from-literal=k=v")
	image := testcluster.BusyboxImage(t, "true")
	p.Slipway("image", "push", testcluster.Archive(t, "localhost/app:1", image), p.Name+"/app:latest")
	file := filepath.Join(t.TempDir(), "backup.tar.gz")
	if _, err := c.Run("backup", file); err != nil {
		t.Fatal(err)
	}
	p.OC("create", "secret", "generic", "later")

	restore := func(file, dir string) *exec.Cmd {
		return exec.Command(testcluster.Binary("slipway"), "restore", file, "--data-dir", dir)
	}
	refused(t, restore(file, c.Dir), "not empty")
	whole, elsewhere := read(t, file), filepath.Join(t.TempDir(), "data")
	middle := len(whole) / 2
	for _, damaged := range []string{"", whole[:middle], whole[:len(whole)-4], whole[:middle] + string([]byte{^whole[middle]}) + whole[middle+1:]} {
		refused(t, restore(filepath.Join(folderWith(t, "damaged", damaged), "damaged"), elsewhere), "not a whole Slipway backup")
		absent(t, elsewhere)
	}

	for _, args := range [][]string{{"down", "--purge"}, {"restore", file}} {
		if _, err := c.Run(args...); err != nil {
			t.Fatal(err)
		}
	}
	c.Up(t)
	// The old kubeconfig's certificate and authority still hold.
	server := "--server=" + c.Config.Host
	if secrets := p.OC(server, "get", "secrets", "-o", "jsonpath={range .items[*]}{.metadata.name}={.data.k} {end}"); !strings.Contains(secrets, "kept=dg==") || strings.Contains(secrets, "later") {
		t.Errorf("the secrets are %q", secrets)
	}
	// Building on an image reads all of it from the registry.
	bundle := filepath.Join(t.TempDir(), "a-apb")
	restored := c.Session(t)
	restored.Slipway("bundle", "init", bundle)
	restored.Slipway("bundle", "build", bundle, "--base", p.Name+"/app:latest", "-o", filepath.Join(bundle, "image.tar"))
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup must be private: %v, %v", info, err)
	}
}
