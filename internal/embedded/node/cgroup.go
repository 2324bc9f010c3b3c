//go:build linux

package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// systemGroup holds the node's own processes, beside the kubelet's kubepods.
	systemGroup = "system"
)

// Cgroup is the node's cgroup: one folder on cgroup v2, one per hierarchy on v1.
type Cgroup struct {
	Hierarchies []Hierarchy `json:"hierarchies"`
}

// Hierarchy is the node's place in one cgroup tree.
type Hierarchy struct {
	Mountpoint string `json:"mountpoint"`
	// Controllers is empty on cgroup v2.
	Controllers string `json:"controllers,omitempty"`
	Dir         string `json:"dir"`
}

func (c Cgroup) unified() bool {
	return len(c.Hierarchies) == 1 && c.Hierarchies[0].Controllers == ""
}

// PlanCgroup picks the place of a cgroup of the given name, beneath the caller's.
func PlanCgroup(name string) (Cgroup, error) {
	if isUnified() {
		parent, err := delegatedCgroup(name)
		return Cgroup{[]Hierarchy{{Mountpoint: cgroupRoot, Dir: filepath.Join(parent, name)}}}, err
	}

	hierarchies, err := ownV1()
	for i, own := range hierarchies {
		parent, _ := writableParent(own.Dir)
		hierarchies[i].Dir = filepath.Join(parent, name)
	}
	return Cgroup{hierarchies}, err
}

func isUnified() bool {
	var root unix.Statfs_t
	return unix.Statfs(cgroupRoot, &root) == nil && root.Type == unix.CGROUP2_SUPER_MAGIC
}

// ownV1 returns this process's place in each v1 hierarchy.
func ownV1() ([]Hierarchy, error) {
	own, err := ownCgroups()
	if err != nil {
		return nil, err
	}

	var hierarchies []Hierarchy
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup"))
	for _, mount := range mounts {
		options := strings.Split(mount.VFSOptions, ",")
		for controllers, path := range own {
			first, _, _ := strings.Cut(controllers, ",")
			if filepath.Dir(mount.Mountpoint) == cgroupRoot && slices.Contains(options, first) {
				dir := filepath.Join(mount.Mountpoint, strings.TrimPrefix(path, mount.Root))
				hierarchies = append(hierarchies, Hierarchy{mount.Mountpoint, controllers, dir})
			}
		}
	}
	return hierarchies, err
}

// ownCgroups returns this process's path in each hierarchy, by its controllers.
func ownCgroups() (map[string]string, error) {
	content, err := os.ReadFile("/proc/self/cgroup")
	own := map[string]string{}
	for line := range strings.Lines(string(content)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			own[fields[1]] = fields[2]
		}
	}
	return own, err
}

// Create makes the cgroup.
func (c Cgroup) Create() error {
	for _, hierarchy := range c.Hierarchies {
		dirs := []string{hierarchy.Dir, filepath.Join(hierarchy.Dir, systemGroup)}
		if parent := filepath.Dir(hierarchy.Dir); strings.HasPrefix(filepath.Base(parent), delegatedPrefix) && len(words(parent, "cpuset.mems")) == 0 {
			dirs = slices.Insert(dirs, 0, parent)
		}

		for _, dir := range dirs {
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return fmt.Errorf("making the cluster's cgroup: %w; in a container, run it privileged, or pass --no-node", err)
			}
			if strings.Contains(hierarchy.Controllers, "cpuset") {
				if err := errors.Join(inherit(dir, "cpuset.cpus"), inherit(dir, "cpuset.mems")); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// inherit copies a setting from the parent. A new v1 cpuset is empty, and takes no process.
func inherit(dir, setting string) error {
	value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), setting))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, setting), value, 0)
}

// move puts a process in the named child of the cgroup, or in the cgroup itself for "".
func (c Cgroup) move(pid int, group string) error {
	for _, hierarchy := range c.Hierarchies {
		if err := moveInto(filepath.Join(hierarchy.Dir, group), pid); err != nil {
			return err
		}
	}
	return nil
}

func moveInto(dir string, pid int) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0)
}

// delegate hands the controllers on to the kubelet's cgroups.
func (c Cgroup) delegate() error {
	if !c.unified() {
		return nil
	}
	return enableControllers(c.Hierarchies[0].Dir)
}

// Remove deletes the cgroup and all below it, waiting for killed processes to leave.
func (c Cgroup) Remove() error {
	_ = c.ThawPods() // If that fails, so does the removal.

	deadline := time.Now().Add(30 * time.Second)
	for _, hierarchy := range c.Hierarchies {
		if !strings.HasPrefix(hierarchy.Dir, cgroupRoot+"/") {
			return fmt.Errorf("%s is not a cgroup", hierarchy.Dir)
		}
		err := removeTree(hierarchy.Dir)
		for errors.Is(err, unix.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(20 * time.Millisecond)
			err = removeTree(hierarchy.Dir)
		}
		if err != nil {
			return fmt.Errorf("removing the cgroup %s: %w", hierarchy.Dir, err)
		}
	}
	return nil
}

func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && err == nil {
			err = removeTree(filepath.Join(dir, entry.Name()))
		}
	}
	if err == nil {
		err = unix.Rmdir(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
