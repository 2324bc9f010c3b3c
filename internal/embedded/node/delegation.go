//go:build linux

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/domain/shell"
)

// delegatedPrefix and a UID name a v1 cgroup that root has given to a user, beneath the user's own.
const delegatedPrefix = "delegated-"

// neededControllers are those without which pods' limits would not hold.
var neededControllers = []string{"cpu", "memory", "pids"}

// DelegateToUser moves a process to where it can make cgroups without root.
// On cgroup v2 that is a scope of the user's systemd. On v1 it can from anywhere.
func DelegateToUser(pid int) error {
	if !isUnified() {
		return nil
	}
	if err := enterScope(systemd.NewUserConnectionContext, "slipway", pid); err != nil {
		return fmt.Errorf("asking your systemd for a cgroup: %w", err)
	}
	return nil
}

// writableParent returns own, or else a cgroup beneath it that the caller has been given.
func writableParent(own string) (dir string, found bool) {
	candidates := []string{own}
	entries, _ := os.ReadDir(own)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), delegatedPrefix) {
			candidates = append(candidates, filepath.Join(own, entry.Name()))
		}
	}

	for _, dir := range candidates {
		if unix.Access(dir, unix.W_OK) == nil {
			return dir, true
		}
	}
	return own, false
}

// CheckCgroups says what keeps the caller from making a node's cgroup, if anything, and the command that mends it.
func CheckCgroups(user string) (problem, fix string) {
	const readOnly = cgroupRoot + " cannot be written; in a container, run it privileged, or pass --no-node"
	uid := os.Geteuid()
	if isUnified() {
		if uid != 0 {
			return checkUserSystemd(uid, user)
		}
		if own, _ := ownUnified(); unix.Access(own, unix.W_OK) != nil {
			return readOnly, ""
		}
		return "", ""
	}

	own, err := ownV1()
	if err != nil || len(own) == 0 {
		return "no cgroups are mounted at " + cgroupRoot + "; mount them, or pass --no-node", ""
	}
	var wanted []string
	for _, hierarchy := range own {
		if _, found := writableParent(hierarchy.Dir); !found {
			wanted = append(wanted, filepath.Join(hierarchy.Dir, fmt.Sprint(delegatedPrefix, uid)))
		}
	}

	switch {
	case len(wanted) == 0:
		return "", ""
	case uid == 0:
		return readOnly, ""
	}
	script := fmt.Sprintf(`mkdir -p "$@" && chown -R %d "$@"`, uid)
	return "on cgroup v1, root must give you a cgroup of each controller", shell.Join(slices.Concat([]string{"sudo", "sh", "-c", script, "sh"}, wanted)...)
}

func checkUserSystemd(uid int, user string) (problem, fix string) {
	service := fmt.Sprintf("%s/user.slice/user-%d.slice/user@%[2]d.service", cgroupRoot, uid)
	if _, err := os.Stat(service); err != nil {
		return "your systemd, which hands out cgroups, is not running", "sudo loginctl enable-linger " + user
	}
	if _, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", uid)); err != nil {
		return "your systemd has no session bus", fmt.Sprintf("sudo apt-get install dbus-user-session && sudo systemctl --user -M %s@ start dbus.socket", user)
	}

	have := words(service, "cgroup.controllers")
	missing := slices.DeleteFunc(slices.Clone(neededControllers), func(controller string) bool { return slices.Contains(have, controller) })
	if len(missing) == 0 {
		return "", ""
	}
	const folder = "/etc/systemd/system/user@.service.d"
	return "your systemd lacks the cgroup controllers " + strings.Join(missing, ", "),
		"sudo mkdir -p " + folder + ` && printf '[Service]\nDelegate=cpu cpuset io memory pids\n' | sudo tee ` + folder + "/delegate.conf && sudo systemctl daemon-reload"
}
