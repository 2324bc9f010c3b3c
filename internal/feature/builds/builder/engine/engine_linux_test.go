package engine

// These tests work in folders of their own. Nothing here may open a rootfs.

import (
	"archive/tar"
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/osscontainertools/kaniko/pkg/util"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		must(t, writeFile(filepath.Join(dir, name), bytes.NewReader([]byte(text))))
	}
	return dir
}

func TestTheEngineRunsOnlyAsABuildContainersFirstProcess(t *testing.T) {
	must(t, contained(1, buildjob.Program, buildjob.NoRoot))
	for name, err := range map[string]error{
		"another process":   contained(7, buildjob.Program, buildjob.NoRoot),
		"another folder":    contained(1, "/usr/bin/slipway-builder", buildjob.NoRoot),
		"another container": contained(1, buildjob.Program, ""),
	} {
		if err == nil {
			t.Errorf("the engine would run in %s", name)
		}
	}
}

func TestALayerHoldsEveryChangeAndNothingElse(t *testing.T) {
	root := folderOf(t, map[string]string{
		"kept": "1", "deep/er/same": "aaaa", "mode": "", "gone/a/b": "", "was-folder/file": "", "left/file": "l", "right/file": "r", "mount/file": "",
	})
	at := func(name string) string { return filepath.Join(root, name) }
	moment, skip := time.Unix(1e9, 0), map[string]bool{"/mount": true}
	must(t, os.Chtimes(at("deep/er/same"), moment, moment))
	before, err := scan(root, skip)
	must(t, err)

	must(t, errors.Join(
		os.WriteFile(at("deep/er/same"), []byte("bbbb"), 0o644), os.Chtimes(at("deep/er/same"), moment, moment),
		os.Chmod(at("mode"), 0o700), os.RemoveAll(at("gone")), os.WriteFile(at("mount/file"), []byte("x"), 0o644),
		os.RemoveAll(at("was-folder")), os.Symlink("kept", at("was-folder")),
		os.RemoveAll(at("left")), os.Rename(at("right"), at("left")),
	))
	after, err := scan(root, skip)
	must(t, err)

	var layer bytes.Buffer
	must(t, writeLayer(&layer, root, after.changesSince(before)))
	var names []string
	for archive := tar.NewReader(&layer); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		names = append(names, header.Name)
	}

	want := []string{"deep/", "deep/er/", "deep/er/same", ".wh.gone", "left/", "left/file", "mode", ".wh.right", "was-folder"}
	if !slices.Equal(names, want) {
		t.Errorf("the layer holds %v, want %v", names, want)
	}
	if changes := after.changesSince(after); len(changes) > 0 {
		t.Errorf("with nothing done, the changes are %v", changes)
	}
}

func TestTheHashOfFilesFollowsNamesAndContentsOnly(t *testing.T) {
	hash := func(files map[string]string) string {
		dir := folderOf(t, files)
		sum, err := hashFiles(util.FileContext{Root: dir, ExcludedFiles: []string{"*.log"}}, []string{filepath.Join(dir, "app"), filepath.Join(dir, "x.log")})
		must(t, err)
		return sum
	}

	first := hash(map[string]string{"app/a": "1", "x.log": "1"})
	if hash(map[string]string{"app/a": "1", "x.log": "2", "other": ""}) != first {
		t.Error("a file that is not copied changes the hash")
	}
	if hash(map[string]string{"app/a": "2", "x.log": "1"}) == first || hash(map[string]string{"app/b": "1", "x.log": "1"}) == first {
		t.Error("another content or name gives the same hash")
	}
}

func TestS2IIgnore(t *testing.T) {
	dir := folderOf(t, map[string]string{
		".s2iignore": "# Notes\n*.md\n!README.md\n/tmp/\n", ".git/HEAD": "", "README.md": "", "NOTES.md": "", "tmp/a": "", "app": "", "docs/a.md": "",
	})
	must(t, removeIgnored(dir))

	left, err := scan(dir, nil)
	must(t, err)
	if got, want := slices.Sorted(maps.Keys(left)), []string{"/", "/.s2iignore", "/README.md", "/app", "/docs", "/docs/a.md"}; !slices.Equal(got, want) {
		t.Errorf("left: %v, want %v", got, want)
	}
}

func TestWhereScriptsAreSought(t *testing.T) {
	for _, c := range []struct {
		strategy, label string
		want            []string
	}{
		{"", "", []string{inSource, "image:///usr/libexec/s2i"}},
		{"https://scripts.invalid", "image:///s2i", []string{"https://scripts.invalid", inSource, "image:///s2i"}},
		{"image:///own", "image:///s2i", []string{"image:///own", "image:///s2i"}},
	} {
		if got := scriptPlaces(c.strategy, c.label); !slices.Equal(got, c.want) {
			t.Errorf("%q and %q: got %v, want %v", c.strategy, c.label, got, c.want)
		}
	}
}

func TestHookCommand(t *testing.T) {
	for _, c := range []struct {
		hook buildjob.Hook
		want []string
	}{
		{buildjob.Hook{}, nil},
		{buildjob.Hook{Script: "test $1", Args: []string{"x"}}, []string{"/bin/sh", "-ic", "test $1", "/bin/sh", "x"}},
		{buildjob.Hook{Command: []string{"make"}, Args: []string{"test"}}, []string{"make", "test"}},
		{buildjob.Hook{Args: []string{"test"}}, []string{"entry", "test"}},
	} {
		if got := hookCommand(c.hook, []string{"entry"}); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.hook, got, c.want)
		}
	}
}
