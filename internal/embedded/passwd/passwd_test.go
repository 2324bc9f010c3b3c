//go:build linux

package passwd

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// bundle returns a bundle for the UID 1000680000, and the path of its passwd file.
func bundle(t *testing.T, env string) (dir, path string) {
	dir = t.TempDir()
	config := `{"process": {"user": {"uid": 1000680000, "gid": 0}, "cwd": "/app", "env": ["` + env + `"]}}`
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "rootfs/etc"), 0o755), os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600)); err != nil {
		t.Fatal(err)
	}
	return dir, filepath.Join(dir, "rootfs", file)
}

func TestAnUnknownUserGetsAnEntry(t *testing.T) {
	const root, added = "root:x:0:0::/root:/bin/sh", "1000680000:x:1000680000:0:1000680000 user:"
	for name, c := range map[string]struct{ before, env, after string }{
		"no file":         {"", "A=b", added + "/app:/sbin/nologin\n"},
		"no last newline": {root, "HOME=/home", root + "\n" + added + "/home:/sbin/nologin\n"},
		"known":           {"app:x:1000680000:0::/:\n", "A=b", "app:x:1000680000:0::/:\n"},
		"a home of lines": {root + "\n", `HOME=/\nevil::0:0::/`, root + "\n" + added + "/:/sbin/nologin\n"},
	} {
		dir, path := bundle(t, c.env)
		var err error
		if c.before != "" {
			err = os.WriteFile(path, []byte(c.before), 0o600)
		}

		err = errors.Join(err, Complete(dir))
		if got, _ := os.ReadFile(path); err != nil || string(got) != c.after {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.after)
		}
	}
}

func TestALinkCannotLeaveTheImage(t *testing.T) {
	dir, path := bundle(t, "A=b")
	outside := filepath.Join(dir, "outside")
	if err := errors.Join(os.WriteFile(outside, nil, 0o600), os.Symlink("../../outside", path)); err != nil {
		t.Fatal(err)
	}

	err := Complete(dir)
	if got, _ := os.ReadFile(outside); err == nil || len(got) > 0 {
		t.Errorf("the file outside holds %q, and the error is %v", got, err)
	}
}
