//go:build linux

package node

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"
)

// InitCommand is the argument that makes the shim call Init.
const InitCommand = "node-init"

const initReady = "ready\n"

// Init is the node's first process. It lays out the file system, and then only
// waits for its standard input to close. It must be called on the main thread,
// whose cgroup namespace the supervisor joins.
func Init() {
	if os.Getpid() != 1 {
		fmt.Println("node-init is started by `slipway up` alone")
		os.Exit(2)
	}
	var config Config
	err := json.NewDecoder(os.Stdin).Decode(&config)
	if err == nil {
		err = prepare(config)
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	// The kernel reaps the orphans of a process that ignores SIGCHLD.
	signal.Ignore(unix.SIGCHLD, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	fmt.Print(initReady)
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = config.Cgroup.thawPodsFromWithin() // The supervisor may have died during a backup.
}

func prepare(config Config) error {
	var m mounter
	m.check("making the cgroup namespace", unix.Unshare(unix.CLONE_NEWCGROUP))
	m.check("setting the host name", unix.Sethostname([]byte(config.Hostname)))
	m.mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	m.mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	m.state(config)
	m.sys(config.Cgroup)
	m.maskSysctls()
	m.etc(config.Etc)
	// Volumes with mount propagation need shared mounts. Being slaves too, these
	// still send nothing to the host.
	m.mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
	m.check("leaving the working folder", os.Chdir("/"))
	return m.err
}

// mounter runs steps until one fails, and keeps that failure.
type mounter struct{ err error }

func (m *mounter) check(what string, err error) {
	if m.err == nil && err != nil {
		m.err = fmt.Errorf("%s: %w", what, err)
	}
}

func (m *mounter) mount(source, target, kind string, flags uintptr, options string) {
	if m.err == nil {
		m.check("mounting "+target, unix.Mount(source, target, kind, flags, options))
	}
}

func (m *mounter) mkdir(path string) {
	if m.err == nil {
		m.check("making "+path, os.MkdirAll(path, 0o755))
	}
}

func (m *mounter) write(path, content string) {
	if m.mkdir(filepath.Dir(path)); m.err == nil {
		m.check("writing "+path, os.WriteFile(path, []byte(content), 0o644))
	}
}

// hold returns a name for path that still works once path is mounted over.
func (m *mounter) hold(path string) string {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	m.check("opening "+path, err)
	return fmt.Sprintf("/proc/self/fd/%d", fd)
}

// state hides the folders in which the host's own kubelet or containerd would
// keep their state, and puts the data folder's in their place.
func (m *mounter) state(config Config) {
	folders := map[string]string{DataDir: m.hold(config.DataDir)}
	if config.ImageCache != "" {
		folders[ImageCache] = m.hold(config.ImageCache)
	}
	programs := map[string]string{}
	for name, program := range config.Programs {
		programs[filepath.Join(BinDir, name)] = m.hold(program)
	}
	for _, folder := range []string{"/run", "/var/lib", "/var/log"} {
		m.mount("tmpfs", folder, "tmpfs", unix.MS_NOSUID, "mode=755")
	}
	for target, source := range programs {
		m.write(target, "")
		m.mount(source, target, "", unix.MS_BIND, "")
	}
	for target, source := range folders {
		m.mkdir(target)
		m.mount(source, target, "", unix.MS_BIND, "")
	}

	for target, name := range map[string]string{"/var/lib/kubelet": "kubelet", "/var/lib/containerd": "containerd", "/var/log/pods": "logs/pods"} {
		source := filepath.Join(DataDir, name)
		m.mkdir(source)
		m.mkdir(target)
		m.mount(source, target, "", unix.MS_BIND, "")
	}
}

// sys shows the node its own links, and its own cgroup as the root.
func (m *mounter) sys(cgroup Cgroup) {
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	// In a user namespace the host's mounts are locked in place, and can only be covered.
	if m.err == nil && !userns.RunningInUserNS() {
		m.check("hiding the host's /sys", unix.Unmount("/sys", unix.MNT_DETACH))
	}
	m.mount("sysfs", "/sys", "sysfs", flags, "")

	if cgroup.unified() {
		m.mount("cgroup2", cgroupRoot, "cgroup2", flags, "")
		return
	}
	m.mount("tmpfs", cgroupRoot, "tmpfs", flags, "mode=755")
	for _, hierarchy := range cgroup.Hierarchies {
		m.mkdir(hierarchy.Mountpoint)
		m.mount("cgroup", hierarchy.Mountpoint, "cgroup", flags, hierarchy.Controllers)
	}
}

// maskSysctls shows the kubelet the values that it wants, so that it does not
// write them: they belong to the whole host.
func (m *mounter) maskSysctls() {
	for name, value := range map[string]string{
		"kernel/panic":              "10",
		"kernel/panic_on_oops":      "1",
		"kernel/keys/root_maxkeys":  "1000000",
		"kernel/keys/root_maxbytes": "25000000",
		"vm/overcommit_memory":      "1",
		"vm/panic_on_oom":           "0",
	} {
		mask, target := filepath.Join("/run/slipway/sysctl", name), filepath.Join("/proc/sys", name)
		if _, err := os.Stat(target); err == nil {
			m.write(mask, value+"\n")
			m.mount(mask, target, "", unix.MS_BIND, "")
		}
	}
}

// etc lays files over /etc. A bind mount of each would fall off as soon as the
// host replaced the file beneath it, as it does with resolv.conf.
func (m *mounter) etc(files map[string]string) {
	const layer = "/run/slipway/etc"
	for name, content := range files {
		m.write(filepath.Join(layer, name), content)
	}
	m.mount("overlay", "/etc", "overlay", unix.MS_RDONLY, "lowerdir="+layer+":/etc")
}
