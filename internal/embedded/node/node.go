//go:build linux

// Package node gives the embedded cluster a machine of its own: private
// network, mount, PID, IPC, UTS and cgroup namespaces, under a cgroup beneath
// the caller's. When the process that made it dies, everything in it dies.
package node

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Paths inside the node. They are the same wherever the data folder and the
// programs are on the host, so a data folder can be moved.
const (
	DataDir    = "/var/lib/slipway"
	BinDir     = "/run/slipway/bin"
	ImageCache = "/run/slipway/image-cache"
)

// Config describes a node.
type Config struct {
	Hostname string
	// DataDir is the host's folder that appears as DataDir.
	DataDir string
	// Programs are the host's files that appear in BinDir, by their names there.
	Programs map[string]string
	// ImageCache, if set, is the host's folder that appears as ImageCache.
	ImageCache string
	// Etc replaces files of /etc, by name.
	Etc    map[string]string
	Cgroup Cgroup
}

// Node is a running set of namespaces.
type Node struct {
	cgroup Cgroup
	init   *exec.Cmd
	// initStdin keeps init alive: it exits when this closes.
	initStdin io.Closer
	// calls and sockets each have a thread in the node, so that no connection waits for a slow call.
	calls, sockets chan func()
	ended          chan struct{}
}

// Start makes the node. The program at shim becomes its first process, by
// calling Init when its argument is InitCommand.
func Start(shim string, config Config) (*Node, error) {
	n := &Node{cgroup: config.Cgroup, calls: make(chan func()), sockets: make(chan func()), ended: make(chan struct{})}
	if err := n.startInit(shim, config); err != nil {
		n.Stop()
		return nil, err
	}
	joined := make(chan error)
	go n.serveCalls(n.calls, joined)
	go n.serveCalls(n.sockets, joined)
	if err := errors.Join(<-joined, <-joined); err != nil {
		n.Stop()
		return nil, fmt.Errorf("entering the node's namespaces: %w", err)
	}
	return n, nil
}

func (n *Node) startInit(shim string, config Config) error {
	cmd := exec.Command(shim, InitCommand)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		Setsid:     true,
	}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making the node's namespaces: %w; in a container, run it privileged, or pass --no-node", err)
	}
	n.init, n.initStdin = cmd, stdin
	defer func() { // Not sooner: Wait closes the pipe that holds init's answer.
		go func() {
			_ = cmd.Wait()
			close(n.ended)
		}()
	}()
	// Init roots the cgroup namespace where it stands when it reads its config.
	if err := n.cgroup.move(cmd.Process.Pid, ""); err != nil {
		return err
	}
	if err := json.NewEncoder(stdin).Encode(config); err != nil {
		return err
	}
	if answer, _ := bufio.NewReader(stdout).ReadString('\n'); answer != initReady {
		return fmt.Errorf("preparing the node: %s", strings.TrimSpace(answer))
	}
	if err := n.cgroup.move(cmd.Process.Pid, systemGroup); err != nil {
		return err
	}
	return n.cgroup.delegate()
}

// serveCalls gives one thread to the node's namespaces for good. What that
// thread starts is in the node, and still a child of this process.
func (n *Node) serveCalls(calls <-chan func(), joined chan<- error) {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// The main thread stands for the whole process in /proc, so it must stay
		// on the host. Hold it while another thread takes the job.
		defer runtime.UnlockOSThread()
		result := make(chan error)
		go n.serveCalls(calls, result)
		joined <- <-result
		return
	}
	err := n.join()
	joined <- err
	for err == nil {
		select {
		case call := <-calls:
			call()
		case <-n.ended:
			return
		}
	}
}

func (n *Node) join() error {
	pidfd, err := unix.PidfdOpen(n.init.Process.Pid, 0)
	if err != nil {
		return fmt.Errorf("%w; Linux 5.13 or later is needed", err)
	}
	defer func() { _ = unix.Close(pidfd) }()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	return unix.Setns(pidfd, int(n.init.SysProcAttr.Cloneflags)|unix.CLONE_NEWCGROUP)
}

// Do calls f on a thread inside the node. Calls wait for each other, so f must be quick.
func (n *Node) Do(f func() error) error { return n.call(n.calls, f) }

func (n *Node) call(thread chan<- func(), f func() error) error {
	result := make(chan error, 1)
	select {
	case thread <- func() { result <- f() }:
		return <-result
	case <-n.ended:
		return errors.New("the node has stopped")
	}
}

// Launch starts cmd inside the node.
func (n *Node) Launch(cmd *exec.Cmd) error {
	if err := n.Do(cmd.Start); err != nil {
		return err
	}
	if err := n.cgroup.move(cmd.Process.Pid, systemGroup); err != nil && !errors.Is(err, unix.ESRCH) {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return nil
}

// Ended is closed when the node's first process has ended, and all in it.
func (n *Node) Ended() <-chan struct{} { return n.ended }

// Stop kills everything in the node.
func (n *Node) Stop() {
	if n.init != nil {
		_ = n.initStdin.Close()
		<-n.ended
	}
}
