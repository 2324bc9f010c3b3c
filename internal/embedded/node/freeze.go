//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// freezeTimeout bounds the wait for a process that is stuck in the kernel.
const freezeTimeout = 30 * time.Second

// freezer is how one version of cgroups stops processes.
type freezer struct {
	Hierarchy

	control, freeze, thaw string
	// state is the file that holds the text frozen once they have all stopped.
	state, frozen string
}

func (c Cgroup) freezer() (freezer, bool) {
	if c.unified() {
		return freezer{c.Hierarchies[0], "cgroup.freeze", "1", "0", "cgroup.events", "frozen 1"}, true
	}
	for _, hierarchy := range c.Hierarchies {
		if slices.Contains(strings.Split(hierarchy.Controllers, ","), "freezer") {
			return freezer{hierarchy, "freezer.state", "FROZEN", "THAWED", "freezer.state", "FROZEN"}, true
		}
	}
	return freezer{}, false
}

// podCgroups returns the cgroups that the kubelet has made beneath root, which is as the caller sees it.
func podCgroups(root string) []string {
	guaranteed, _ := fs.Glob(os.DirFS(root), "kubepods/pod*")
	others, _ := fs.Glob(os.DirFS(root), "kubepods/*/pod*")
	return append(guaranteed, others...)
}

// FreezePods returns once every process of the pods with these UIDs has stopped. Call ThawPods after it, also if it fails.
func (c Cgroup) FreezePods(ctx context.Context, uids []string) error {
	f, found := c.freezer()
	if !found && len(uids) > 0 {
		return errors.New("the cluster has no freezer cgroup")
	}

	pods := slices.DeleteFunc(podCgroups(f.Dir), func(pod string) bool {
		return !slices.Contains(uids, strings.TrimPrefix(filepath.Base(pod), "pod"))
	})
	ctx, cancel := context.WithTimeout(ctx, freezeTimeout)
	defer cancel()

	// Not with apimachinery's wait: this package is part of the shim, which must stay small.
	for _, pod := range pods {
		for {
			err := f.set(filepath.Join(f.Dir, pod), f.freeze)
			state, readErr := os.ReadFile(filepath.Join(f.Dir, pod, f.state))
			if err := errors.Join(err, unlessGone(readErr), ctx.Err()); err != nil {
				return fmt.Errorf("freezing %s: %w", pod, err)
			}
			if readErr != nil || strings.Contains(string(state), f.frozen) {
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	return nil
}

// ThawPods lets every pod run. On cgroup v1 a frozen process cannot even be killed.
func (c Cgroup) ThawPods() error {
	f, _ := c.freezer()
	return f.thawPods(f.Dir)
}

// thawPodsFromWithin is ThawPods for a process in the node.
func (c Cgroup) thawPodsFromWithin() error {
	f, _ := c.freezer()
	return f.thawPods(f.Mountpoint)
}

func (f freezer) thawPods(root string) (err error) {
	for _, pod := range podCgroups(root) {
		err = errors.Join(err, f.set(filepath.Join(root, pod), f.thaw))
	}
	return err
}

func (f freezer) set(dir, value string) error {
	return unlessGone(os.WriteFile(filepath.Join(dir, f.control), []byte(value), 0))
}

// unlessGone overlooks that a pod has ended.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return err
}
