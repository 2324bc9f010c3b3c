package embedded

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/backup"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// Restore makes dir, which must be empty, the data folder that a backup holds.
// If it fails, dir is empty again.
func Restore(ctx context.Context, file string, dir datadir.Dir) (backup.Contents, error) {
	if _, err := dir.Marker(); !errors.Is(err, fs.ErrNotExist) {
		return backup.Contents{}, fmt.Errorf("%s is not empty; restore into a new folder with --data-dir, or empty this one with `slipway down --purge`", dir)
	}
	found, programsErr := findPrograms(false)
	contents, err := backup.Verify(file)
	if err := errors.Join(programsErr, err, dir.CheckSpace()); err != nil {
		return contents, err
	}

	lock, err := dir.Lock()
	if err != nil {
		return contents, err
	}
	defer func() { _ = lock.Close() }()

	if err = backup.Extract(file, dir); err == nil {
		err = restoreEtcd(ctx, found.engine, dir)
	}
	if err != nil {
		return contents, errors.Join(err, dir.Purge())
	}

	err = errors.Join(os.Remove(dir.Path(backup.Snapshot)), datadir.GiveToUser(string(dir)), datadir.GiveToUser(dir.Path(datadir.MarkerFile)))
	unix.Sync()
	return contents, err
}

func restoreEtcd(ctx context.Context, engine string, dir datadir.Dir) error {
	out, err := exec.CommandContext(ctx, engine, "restore-etcd", dir.Path(backup.Snapshot), dir.Path("etcd"), nodeName, etcdPeer).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// finishRestore returns the step that gives the node the volumes and images of a restore, and has
// the users of those wait for it. There is no such step at any other start.
func (c *cluster) finishRestore(containerd *supervisor.Component, users ...*supervisor.Component) []*supervisor.Component {
	if _, err := os.Stat(c.Dir.Path(backup.Pending)); err != nil {
		return nil
	}

	step := &supervisor.Component{Name: "restore", After: []*supervisor.Component{containerd}, Prepare: func(ctx context.Context) error {
		if err := backup.UnpackVolumes(c.Dir); err != nil {
			return fmt.Errorf("restoring the volumes: %w", err)
		}
		if err := c.loadRestoredImages(ctx); err != nil {
			return fmt.Errorf("restoring the loaded images: %w", err)
		}
		return backup.Finish(c.Dir)
	}}
	for _, user := range users {
		user.After = append(user.After, step)
	}
	return []*supervisor.Component{step}
}

func (c *cluster) loadRestoredImages(ctx context.Context) error {
	if _, err := os.Stat(c.Dir.Path(backup.Images)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	archive, w := io.Pipe()
	defer func() { _ = archive.Close() }()
	go func() {
		layout := tar.NewWriter(w)
		_ = w.CloseWithError(errors.Join(layout.AddFS(os.DirFS(c.Dir.Path(backup.Images))), layout.Close()))
	}()
	_, err := c.LoadImage(ctx, archive)
	return err
}
