package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// newSource returns a cluster with one empty volume, and that volume's folder.
func newSource(t *testing.T) (Source, string) {
	dir := datadir.Dir(t.TempDir())
	_, err := dir.Init()
	must(t, err, os.MkdirAll(dir.Path("volumes", "pvc-1"), 0o777), os.MkdirAll(dir.Path("platform", "registry"), 0o700))
	return Source{
		Dir:      dir,
		SaveEtcd: func(_ context.Context, name string) error { return os.WriteFile(dir.Path(name), []byte("etcd"), 0o600) },
		Freeze:   func(context.Context) error { return nil },
		Thaw:     func() error { return nil },
	}, dir.Path("volumes", "pvc-1")
}

func restore(t *testing.T, source Source) (datadir.Dir, Contents) {
	t.Helper()
	var archive bytes.Buffer
	file, dir := filepath.Join(t.TempDir(), "backup"), datadir.Dir(t.TempDir())
	must(t, Write(t.Context(), &archive, source))
	must(t, os.WriteFile(file, archive.Bytes(), 0o600))
	contents, err := Verify(file)
	must(t, err)
	must(t, Extract(file, dir))
	return dir, contents
}

// survey describes all in a folder's volumes that a restore must bring back.
func survey(t *testing.T, dir datadir.Dir) map[string]string {
	t.Helper()
	root, err := os.OpenRoot(string(dir))
	must(t, err)
	defer func() { _ = root.Close() }()
	found := map[string]string{}
	must(t, walk(t.Context(), root, volumesDir, func(name string, stat *syscall.Stat_t) error {
		target, _ := root.Readlink(name)
		found[name] = fmt.Sprintf("%o %d:%d %s", stat.Mode, stat.Uid, stat.Gid, target)
		if stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return nil
		}
		content, err := root.ReadFile(name)
		note := make([]byte, 4)
		_, _ = unix.Getxattr(dir.Path(name), "user.a=b", note)
		found[name] += fmt.Sprintf("%v %d %q %d %.8q", stat.Mtim, stat.Nlink, note, len(content), bytes.Trim(content, "\x00"))
		return err
	}))
	return found
}

func sameVolumes(t *testing.T, source, restored datadir.Dir) {
	t.Helper()
	must(t, UnpackVolumes(restored), UnpackVolumes(restored), Finish(restored), UnpackVolumes(restored))
	if want, got := survey(t, source), survey(t, restored); !maps.Equal(want, got) {
		t.Errorf("the volumes were\n%v\nand are\n%v", want, got)
	}
}

func TestVolumesComeBackAsTheyWereWhenFrozen(t *testing.T) {
	t.Parallel()
	source, volume := newSource(t)
	in := func(name string) string { return filepath.Join(volume, name) }
	large := func(letter string) []byte { return bytes.Repeat([]byte(letter), 2*largeFile) }
	for _, name := range []string{"kept", "rewritten", "removed", "renamed"} {
		must(t, os.WriteFile(in(name), large(name[2:3]), 0o640))
	}
	must(t, os.WriteFile(in("small"), []byte("small"), 0o600), os.WriteFile(in("caf\xe9\n"+strings.Repeat("x", 200)), nil, 0o644),
		os.Link(in("small"), in("small-twin")), os.Link(in("kept"), in("kept-twin")), os.Symlink("/outside", in("link")),
		os.Mkdir(in("empty"), 0o700), os.Chmod(in("empty"), 0o770|os.ModeSetgid), unix.Mkfifo(in("pipe"), 0o600),
		os.WriteFile(in("sparse"), []byte("start"), 0o600), os.Truncate(in("sparse"), 8<<20))
	_ = unix.Setxattr(in("kept"), "user.a=b", []byte("note"), 0) // Not every file system has attributes.
	_ = os.Chown(in("kept"), 1000680000, 0)                      // Only root may.
	<-time.After(settled)                                        // Younger files are all left to the second pass.

	source.Freeze = func(context.Context) error {
		return errors.Join(os.WriteFile(in("rewritten"), large("W"), 0), os.Remove(in("removed")), os.Rename(in("renamed"), in("empty/moved")))
	}
	restored, contents := restore(t, source)
	if contents.Volumes != 1 || len(contents.Lacks) > 0 {
		t.Errorf("the backup says %+v", contents)
	}

	// A cluster that has not had a node since its restore passes the volumes on.
	again := source
	again.Dir, again.SaveEtcd = restored, func(_ context.Context, name string) error { return os.WriteFile(restored.Path(name), nil, 0o600) }
	second, _ := restore(t, again)
	sameVolumes(t, source.Dir, restored)
	sameVolumes(t, source.Dir, second)
}

func TestAWriterThatWasNotFrozenSpoilsTheAttempt(t *testing.T) {
	t.Parallel()
	source, volume := newSource(t)
	save, rows, limit := source.SaveEtcd, 0, 2
	source.SaveEtcd = func(ctx context.Context, name string) error {
		if rows < limit {
			rows++
			must(t, os.WriteFile(filepath.Join(volume, fmt.Sprint(rows)), nil, 0o600))
		}
		return save(ctx, name)
	}
	restored, _ := restore(t, source)
	sameVolumes(t, source.Dir, restored)

	limit = 100
	if err := Write(t.Context(), io.Discard, source); !errors.Is(err, errChanged) {
		t.Errorf("a volume that never rests gives %v", err)
	}
}

func TestPodsAreThawedWhateverFails(t *testing.T) {
	t.Parallel()
	broken := errors.New("broken")
	for name, spoil := range map[string]func(*Source, *bool){
		"freezing": func(s *Source, frozen *bool) {
			s.Freeze = func(context.Context) error { *frozen = true; return broken }
		},
		"etcd": func(s *Source, _ *bool) { s.SaveEtcd = func(context.Context, string) error { return broken } },
		"images": func(s *Source, _ *bool) {
			s.Images, s.ExportImages = []string{"app"}, func(context.Context, io.Writer) error { return broken }
		},
	} {
		source, _ := newSource(t)
		frozen := false
		source.Freeze = func(context.Context) error { frozen = true; return nil }
		source.Thaw = func() error { frozen = false; return nil }
		spoil(&source, &frozen)
		if err := Write(t.Context(), io.Discard, source); !errors.Is(err, broken) || frozen {
			t.Errorf("a failure of %s gives %v; frozen: %t", name, err, frozen)
		}
	}
}

func TestAPruneWaitsFromBeforeTheSnapshotUntilTheEnd(t *testing.T) {
	t.Parallel()
	source, _ := newSource(t)
	blob := filepath.Join("platform", "registry", "blob")
	must(t, os.WriteFile(source.Dir.Path(blob), []byte("layer"), 0o600))
	lock, err := os.Create(source.Dir.Path("platform", "registry", "lock"))
	must(t, err)
	defer func() { _ = lock.Close() }()

	save, pruned := source.SaveEtcd, make(chan error)
	source.SaveEtcd = func(ctx context.Context, name string) error {
		if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			t.Error("a prune could start during the snapshot")
		}
		go func() {
			pruned <- errors.Join(unix.Flock(int(lock.Fd()), unix.LOCK_EX), os.Remove(source.Dir.Path(blob)))
		}()
		return save(ctx, name)
	}
	restored, _ := restore(t, source)
	_, err = os.Stat(restored.Path(blob))
	must(t, err, <-pruned)
}
