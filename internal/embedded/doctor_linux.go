package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-project/slipway/internal/domain/shell"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/internal/embedded/rootless"
)

// Doctor checks all that the caller needs of this machine in order to start a cluster. It changes nothing.
func Doctor(o Options) []Check {
	_, missing := findPrograms(!o.NoNode)
	checks := []Check{checked("Slipway's programs", missing), checkFolder(o)}
	if o.NoNode {
		return checks
	}

	checks = append(checks, checkKernel(), checkTools(o.withoutRoot()), checkTun(), checkCgroups())
	if o.withoutRoot() {
		checks = append(checks, checkUserNamespaces(), checkIDs(rootless.Kinds[0]), checkIDs(rootless.Kinds[1]))
	}
	return checks
}

// checksError returns the failed checks as an error, one to a line.
func checksError(checks []Check) error {
	var problems []error
	for _, check := range checks {
		switch {
		case check.Fix != "":
			problems = append(problems, fmt.Errorf("%s; run `%s`", check.Problem, check.Fix))
		case check.Problem != "":
			problems = append(problems, errors.New(check.Problem))
		}
	}
	return errors.Join(problems...)
}

func checked(name string, err error) Check {
	if err != nil {
		return Check{Name: name, Problem: err.Error()}
	}
	return Check{Name: name}
}

func checkFolder(o Options) Check {
	const name = "Data folder"
	if _, err := o.Dir.Marker(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return checked(name, err)
	}

	// The owners of a node's files mean other users with root than without it.
	owner, used := ownerOf(o.Dir, "containerd")
	if !used && os.Geteuid() != 0 {
		owner, used = ownerOf(o.Dir, "pki")
	}
	switch {
	case !used || owner == os.Geteuid():
		return checked(name, o.Dir.CheckSpace())
	case owner == 0:
		return checked(name, fmt.Errorf("the cluster in %s was made with root; start it through sudo, or name another folder with --data-dir", o.Dir))
	}
	return checked(name, fmt.Errorf("the cluster in %s was made without root, by user %d; start it as that user, or name another folder with --data-dir", o.Dir, owner))
}

func ownerOf(dir datadir.Dir, name string) (uid int, exists bool) {
	info, err := os.Stat(dir.Path(name))
	if err != nil {
		return 0, false
	}
	return int(info.Sys().(*syscall.Stat_t).Uid), true
}

func checkKernel() Check {
	check, release := Check{Name: "Kernel"}, sysctl("kernel.osrelease")
	if running, err := version.ParseGeneric(release); err == nil && running.LessThan(version.MajorMinor(5, 13)) {
		check.Problem = "this is Linux " + release + ", and the node needs 5.13 or later; upgrade the kernel, or pass --no-node"
	}
	return check
}

func checkTools(withoutRoot bool) Check {
	type tool struct{ program, debian, fedora string }
	tools := []tool{{"runc", "runc", "runc"}, {"nft", "nftables", "nftables"}, {"mount", "mount", "util-linux"}}
	if withoutRoot {
		tools = append(tools, tool{"newuidmap", "uidmap", "shadow-utils"})
	}

	var missing, debian, fedora []string
	for _, t := range tools {
		if !inPath(childrensPath(), t.program) {
			missing, debian, fedora = append(missing, t.program), append(debian, t.debian), append(fedora, t.fedora)
		}
	}

	check := Check{Name: "System programs"}
	if len(missing) == 0 {
		return check
	}
	check.Problem = "not installed: " + strings.Join(missing, ", ")
	switch {
	case inPath(systemPath, "apt-get"):
		check.Fix = "sudo apt-get install " + strings.Join(debian, " ")
	case inPath(systemPath, "dnf"):
		check.Fix = "sudo dnf install " + strings.Join(fedora, " ")
	}
	return check
}

func checkTun() Check {
	const name, device = "Network device", "/dev/net/tun"
	switch err := unix.Access(device, unix.R_OK|unix.W_OK); {
	case errors.Is(err, fs.ErrNotExist):
		return Check{name, device + " is missing", "sudo modprobe tun"}
	case err != nil:
		return Check{name, "you may not open " + device, "sudo chmod 0666 " + device}
	}
	return Check{Name: name}
}

func checkCgroups() Check {
	problem, fix := node.CheckCgroups(shell.Quote(rootless.UserName()))
	return Check{"Cgroups", problem, fix}
}

func checkUserNamespaces() Check {
	const name = "User namespaces"
	for _, setting := range []struct{ key, off, on string }{
		{"user.max_user_namespaces", "0", "15000"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
	} {
		if sysctl(setting.key) == setting.off {
			return Check{name, setting.key + " keeps ordinary users from using user namespaces", "sudo sysctl -w " + setting.key + "=" + setting.on}
		}
	}
	return Check{Name: name}
}

func checkIDs(ids rootless.IDs) Check {
	check := Check{Name: "Subordinate " + strings.ToUpper(ids.Kind) + "s"}
	own, all := ids.Ranges()

	var count int64
	for _, r := range own {
		count += r.Count
	}
	if count >= rootless.MinIDs {
		return check
	}

	free := int64(100000)
	for _, r := range all {
		free = max(free, r.SubID+r.Count)
	}
	entry := fmt.Sprintf("%s:%d:%d", rootless.UserName(), free, rootless.MinIDs)
	check.Problem = fmt.Sprintf("%s gives you %d IDs, and pods need %d", ids.File(), count, rootless.MinIDs)
	check.Fix = fmt.Sprintf("echo %s | sudo tee -a %s", shell.Quote(entry), ids.File())
	return check
}

// sysctl is empty for a setting that this kernel lacks.
func sysctl(key string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(key, ".", "/"))
	return strings.TrimSpace(string(value))
}
