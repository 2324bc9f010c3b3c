//go:build linux

// Package rootless runs a program as root of a user namespace, in which the caller's
// subordinate IDs are the other users. On the host it has no more rights than the caller.
package rootless

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/user"
)

// MinIDs is how many subordinate IDs images need: they use up to 65535.
const MinIDs = 65536

// IDs is one of the two kinds of ID that are mapped.
type IDs struct {
	// Kind is "uid" or "gid".
	Kind string
	own  func() int
}

// Kinds are users and groups.
var Kinds = []IDs{{"uid", os.Geteuid}, {"gid", os.Getegid}}

// File lists who has which subordinate IDs.
func (k IDs) File() string { return "/etc/sub" + k.Kind }

// Ranges returns the caller's subordinate IDs, and those of all users.
func (k IDs) Ranges() (own, all []user.SubID) {
	all, _ = user.ParseSubIDFile(k.File()) // A machine without the file has none.
	for _, r := range all {
		if (r.Name == UserName() || r.Name == strconv.Itoa(os.Geteuid())) && !slices.Contains(own, r) {
			own = append(own, r)
		}
	}
	return own, all
}

// UserName is the caller's, or the UID if the machine has no name for it.
func UserName() string {
	if account, err := user.CurrentUser(); err == nil {
		return account.Name
	}
	if name := os.Getenv("USER"); name != "" && name != "root" { // An account from a directory server.
		return name
	}
	return strconv.Itoa(os.Geteuid())
}

// write maps the caller to root in a process's namespace, and the subordinate IDs to 1 and up.
func (k IDs) write(pid int) error {
	args := []string{strconv.Itoa(pid), "0", strconv.Itoa(k.own()), "1"}
	ranges, _ := k.Ranges()
	next := int64(1)
	for _, r := range ranges {
		args = append(args, fmt.Sprint(next), fmt.Sprint(r.SubID), fmt.Sprint(r.Count))
		next += r.Count
	}

	program := "new" + k.Kind + "map"
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%w): %s", program, err, strings.TrimSpace(string(out)))
	}
	return nil
}

// Start starts cmd in a new user namespace. If place is set, it is given the process before the program runs.
// The program's standard input ends when this process does.
func Start(cmd *exec.Cmd, place func(pid int) error) error {
	// A program gets root's capabilities only if it is executed after its IDs are mapped, so a shell waits for that.
	cmd.Args = slices.Concat([]string{"sh", "-c", `read -r _ && exec "$@"`, "sh", cmd.Path}, cmd.Args[1:])
	cmd.Path = "/bin/sh"
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, Setsid: true}
	// The program would take itself for having been run through sudo.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SUDO_") })

	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making a user namespace: %w; in a container, run it privileged", err)
	}

	pid := cmd.Process.Pid
	err = errors.Join(Kinds[0].write(pid), Kinds[1].write(pid))
	if err == nil && place != nil {
		err = place(pid)
	}
	if err == nil {
		_, err = io.WriteString(stdin, "\n")
	}
	if err != nil {
		_, _ = stdin.Close(), cmd.Wait()
	}
	return err
}

// Run runs this program again with args, in a new user namespace.
func Run(args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var stderr strings.Builder
	cmd := exec.Command(self, args...)
	cmd.Stderr = &stderr
	if err := Start(cmd, nil); err != nil {
		return err
	}

	err = cmd.Wait()
	if err != nil && stderr.Len() > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "error: "))
	}
	return err
}
