package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// scratch is the folder of a backup that is being made.
const scratch = "backup-scratch"

// Source is a running cluster.
type Source struct {
	Dir datadir.Dir
	// SaveEtcd writes a snapshot to a path within Dir.
	SaveEtcd func(ctx context.Context, name string) error
	// Freeze stops the pods that have a volume. Thaw follows it, also if it fails.
	Freeze func(context.Context) error
	Thaw   func() error
	// Images are the loaded images, which ExportImages writes as a tar of an OCI image layout.
	Images       []string
	ExportImages func(context.Context, io.Writer) error
	// Lacks is passed on in the backup's Contents.
	Lacks []string
}

type writer struct {
	Source

	archive *tar.Writer
}

// Write archives a cluster. Its objects and all of its volumes are as they were at one moment.
// Only one may run for a folder at a time.
func Write(ctx context.Context, out io.Writer, source Source) error {
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
	w := &writer{source, tar.NewWriter(zipped)}
	if err := errors.Join(os.RemoveAll(w.Dir.Path(scratch)), os.Mkdir(w.Dir.Path(scratch), 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(w.Dir.Path(scratch)) }()

	if err := w.addFile(datadir.MarkerFile, datadir.MarkerFile); err != nil {
		return err
	}
	add := w.addCluster
	if _, err := os.Stat(w.Dir.Path(Pending)); err == nil {
		add = w.addRestoredCluster
	}
	if err := add(ctx); err != nil {
		return err
	}
	return errors.Join(w.archive.Close(), zipped.Close())
}

func (w *writer) addCluster(ctx context.Context) error {
	root, err := os.OpenRoot(string(w.Dir))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	volumes := &volumeCopy{writer: w, root: root, saved: map[stamp]string{}}
	if err := volumes.addLargeFiles(ctx); err != nil {
		return fmt.Errorf("copying the volumes: %w", err)
	}

	if err := w.addControlPlane(ctx, volumes.capture); err != nil {
		return err
	}
	if err := errors.Join(w.addFile(volumesFile, spoolFile), w.addImages(ctx)); err != nil {
		return err
	}

	contents, err := json.Marshal(Contents{Volumes: volumes.count, Images: w.Images, Lacks: w.Lacks})
	if err != nil {
		return err
	}
	return w.add(contentsFile, int64(len(contents)), time.Now(), bytes.NewReader(contents))
}

// addRestoredCluster is for a cluster that has had no node since it was restored, and so passes on what it was given.
func (w *writer) addRestoredCluster(ctx context.Context) error {
	if err := w.addControlPlane(ctx, w.saveEtcd); err != nil {
		return err
	}
	return w.addFolder(Pending)
}

func (w *writer) saveEtcd(ctx context.Context) error {
	if err := w.SaveEtcd(ctx, path.Join(scratch, Snapshot)); err != nil {
		return fmt.Errorf("taking a snapshot of etcd: %w", err)
	}
	return nil
}

// addControlPlane adds the snapshot that capture takes, and then the files. Every image that the snapshot
// names is among them, since a prune waits meanwhile.
func (w *writer) addControlPlane(ctx context.Context, capture func(context.Context) error) error {
	release, err := w.holdOffPrunes(ctx)
	if err != nil {
		return fmt.Errorf("locking the registry: %w", err)
	}
	defer release()

	if err := capture(ctx); err != nil {
		return err
	}
	return errors.Join(w.addFile(Snapshot, path.Join(scratch, Snapshot)), w.addFolder("pki"), w.addFolder("platform"))
}

// holdOffPrunes shares the registry's lock, as a push does.
func (w *writer) holdOffPrunes(ctx context.Context) (release func(), err error) {
	lock, err := os.OpenFile(w.Dir.Path("platform", "registry", "lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) { // There is no registry.
		return func() {}, nil
	}
	if err != nil {
		return nil, err
	}

	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
		err := unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { _ = lock.Close() }, nil
}

func (w *writer) addImages(ctx context.Context) error {
	if len(w.Images) == 0 {
		return nil
	}
	layout, exported := io.Pipe()
	defer func() { _ = layout.Close() }()
	go func() { _ = exported.CloseWithError(w.ExportImages(ctx, exported)) }()

	err := eachEntry(layout, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg {
			return nil
		}
		return w.add(path.Join(Images, header.Name), header.Size, header.ModTime, content)
	})
	if err == nil {
		_, err = io.Copy(io.Discard, layout) // The export's own verdict comes last.
	}
	if err != nil {
		return fmt.Errorf("saving the loaded images: %w", err)
	}
	return nil
}

func (w *writer) addFolder(top string) error {
	return fs.WalkDir(os.DirFS(string(w.Dir)), top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case top == "pki" && entry.Name() == "kubeconfig": // It names this folder's paths, and is written at each start.
		case entry.IsDir() && (entry.Name() == "_uploads" || name == "platform/builds"): // Pushes under way, and the builds' cache.
			return fs.SkipDir
		case entry.Type().IsRegular():
			err = w.addFile(name, name)
		}
		if errors.Is(err, fs.ErrNotExist) { // The cluster runs, and deletes files.
			return nil
		}
		return err
	})
}

// addFile adds a file of the data folder under a name.
func (w *writer) addFile(name, source string) error {
	file, err := os.Open(w.Dir.Path(source))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	info, err := file.Stat()
	if err != nil {
		return err
	}
	return w.add(name, info.Size(), info.ModTime(), file)
}

func (w *writer) add(name string, size int64, modified time.Time, content io.Reader) error {
	if err := w.archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: modified}); err != nil {
		return err
	}
	_, err := io.CopyN(w.archive, content, size)
	return err
}
