package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/backup"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// Backup implements control.Supervisor.
func (c *cluster) Backup(ctx context.Context, w io.Writer) error {
	scratch, err := os.MkdirTemp(string(c.Dir), "backup-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	_, err = c.runEngine(ctx, nil, "save-etcd", "https://"+c.ports.local(etcdPort),
		c.caOf(etcdClientID), c.certOf(etcdClientID), c.keyOf(etcdClientID), c.path(filepath.Base(scratch), backup.Snapshot))
	if err != nil {
		return fmt.Errorf("taking a snapshot of etcd: %w", err)
	}
	return backup.Write(w, c.Dir, filepath.Join(scratch, backup.Snapshot))
}

// Restore makes dir, which must be empty, the data folder that a backup holds.
// If it fails, dir is empty again.
func Restore(ctx context.Context, file string, dir datadir.Dir) error {
	if _, err := dir.Marker(); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not empty; restore into a new folder with --data-dir, or empty this one with `slipway down --purge`", dir)
	}
	found, err := findPrograms(false)
	if err := errors.Join(err, backup.Verify(file), dir.CheckSpace()); err != nil {
		return err
	}
	lock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err = backup.Extract(file, dir); err == nil {
		err = restoreEtcd(ctx, found.engine, dir)
	}
	if err != nil {
		return errors.Join(err, dir.Purge())
	}
	unix.Sync()
	return errors.Join(os.Remove(dir.Path(backup.Snapshot)), datadir.GiveToUser(string(dir)), datadir.GiveToUser(dir.Path(datadir.MarkerFile)))
}

func restoreEtcd(ctx context.Context, engine string, dir datadir.Dir) error {
	out, err := exec.CommandContext(ctx, engine, "restore-etcd", dir.Path(backup.Snapshot), dir.Path("etcd"), nodeName, etcdPeer).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
