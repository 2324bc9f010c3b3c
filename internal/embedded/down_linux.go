package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/internal/embedded/rootless"
)

// cgroupFile records the node's cgroup while it exists. The next command may
// run in another cgroup, and must still find what a killed supervisor left.
const cgroupFile = "cgroup.json"

// Down stops the cluster in dir, and reports whether one was running. With
// purge it also removes the data.
func Down(ctx context.Context, dir datadir.Dir, purge bool) (bool, error) {
	if _, err := dir.Marker(); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	supervisor := control.Client{Dir: dir}
	pid, err := supervisor.Down(ctx, purge)
	if !errors.Is(err, control.ErrNotRunning) {
		awaitExit(pid)
		return true, err
	}

	// Many of the files of a cluster without root belong to the user's subordinate IDs.
	if owner, used := ownerOf(dir, "containerd"); purge && used && owner != 0 && owner == os.Geteuid() {
		return false, rootless.Run("down", "--purge", "--data-dir", string(dir))
	}

	lock, err := dir.Lock()
	if err != nil {
		return false, err
	}
	defer func() { _ = lock.Close() }()
	if err = removeCgroup(dir); err == nil && purge {
		err = dir.Purge()
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; with no cluster running to do it, this needs sudo", err)
	}
	return false, err
}

// awaitExit gives the supervisor, which has answered, the moment that it needs to end.
func awaitExit(pid int) {
	if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
		deadline := time.Now().Add(10 * time.Second)
		for n := 0; n < 1 && time.Now().Before(deadline); {
			n, _ = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 100)
		}
		_ = unix.Close(pidfd)
	}
}

func removeCgroup(dir datadir.Dir) error {
	var cgroup node.Cgroup
	if err := dir.ReadJSON(cgroupFile, &cgroup); err != nil || len(cgroup.Hierarchies) == 0 {
		return err
	}
	if err := cgroup.Remove(); err != nil {
		return err
	}
	return os.Remove(dir.Path(cgroupFile))
}
