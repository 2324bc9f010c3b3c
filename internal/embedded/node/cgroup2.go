//go:build linux

package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"github.com/moby/sys/userns"
)

// delegatedCgroup returns a v2 cgroup whose children get controllers.
//
// Only the root, or a cgroup with no process of its own, can hand controllers
// down. So the supervisor steps aside into a leaf, after asking systemd for a
// scope of its own if it shares its cgroup, as it does with a login shell.
func delegatedCgroup(name string) (string, error) {
	dir, err := ownUnified()
	if err != nil || slices.Contains(words(dir, "cgroup.subtree_control"), "memory") {
		return dir, err
	}
	if _, err := os.Stat(filepath.Join(dir, "cgroup.type")); err != nil {
		return dir, enableControllers(dir) // Only the root has no type.
	}
	alone := slices.Equal(words(dir, "cgroup.procs"), []string{strconv.Itoa(os.Getpid())})
	// A user's systemd seldom has the cpuset controller to give, and pods do without it.
	if !alone || !slices.Contains(words(dir, "cgroup.controllers"), "cpuset") && !userns.RunningInUserNS() {
		if err := enterScope(systemd.NewWithContext, name, os.Getpid()); err != nil {
			return "", fmt.Errorf("the cgroup %s cannot be given to the cluster, and systemd offers no other (%w); "+
				"start `slipway up` alone in a cgroup that has all controllers, or pass --no-node", dir, err)
		}
		if dir, err = ownUnified(); err != nil {
			return "", err
		}
	}
	leaf := filepath.Join(dir, "supervisor")
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return "", err
	}
	if err := moveInto(leaf, os.Getpid()); err != nil {
		return "", err
	}
	return dir, enableControllers(dir)
}

func ownUnified() (string, error) {
	own, err := ownCgroups()
	return filepath.Join(cgroupRoot, own[""]), err
}

func words(dir, file string) []string {
	content, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(content))
}

func enableControllers(dir string) error {
	request := "+" + strings.Join(words(dir, "cgroup.controllers"), " +")
	if err := os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte(request), 0); err != nil {
		return fmt.Errorf("enabling cgroup controllers: %w", err)
	}
	return nil
}

// enterScope moves a process to a new delegated scope, which systemd removes
// when it is empty.
func enterScope(connect func(context.Context) (*systemd.Conn, error), name string, pid int) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	done := make(chan string, 1)
	_, err = conn.StartTransientUnitContext(ctx, fmt.Sprintf("%s-%d.scope", name, pid), "fail", []systemd.Property{
		systemd.PropDescription("Slipway embedded cluster"),
		systemd.PropPids(uint32(pid)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "TasksMax", Value: dbus.MakeVariant(^uint64(0))},
	}, done)
	if err != nil {
		return err
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("starting a scope: %s", result)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
