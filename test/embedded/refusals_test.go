//go:build linux

package embedded

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// refused runs a command that must fail with one line that holds each of want.
func refused(t *testing.T, cmd *exec.Cmd, want ...string) {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Run(); err == nil || strings.Count(stderr.String(), "\n") != 1 {
		t.Fatalf("%v gives %v and %q; want a failure and one line", cmd.Args, err, stderr.String())
	}
	for _, words := range want {
		if !strings.Contains(stderr.String(), words) {
			t.Errorf("%q does not say %q", stderr.String(), words)
		}
	}
}

func up(dir string, flags ...string) *exec.Cmd {
	return exec.Command(testcluster.Binary("slipway"), append([]string{"up", "--detach", "--offline", "--free-ports", "--data-dir", dir}, flags...)...)
}

// inPrivateMounts has cmd run after a shell script that may change the mounts.
func inPrivateMounts(script string, cmd *exec.Cmd) *exec.Cmd {
	return exec.Command("unshare", append([]string{"--mount", "sh", "-ec", script + `; exec "$@"`, "sh"}, cmd.Args...)...)
}

func absent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("%s was left behind", path)
	}
}

func folderWith(t *testing.T, name, content string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestUpRefusesAPortInUse(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	dir, port := filepath.Join(t.TempDir(), "data"), taken.Addr().(*net.TCPAddr).Port
	refused(t, up(dir, "--no-node", fmt.Sprint("--port=api=", port)), fmt.Sprint("port ", port), "--free-ports")
	refused(t, up(dir, "--no-node", "--port=apu=1"), `no port "apu"`, "its ports are api")
	absent(t, dir)
}

func TestFoldersThatAreNotOursAreLeftAlone(t *testing.T) {
	for _, folder := range []struct{ file, content, want string }{
		{"thesis.txt", "years of work", "not a Slipway data folder"},
		{"slipway.json", `{"name": "some other program"}`, "not a Slipway data folder"},
		{"slipway.json", `{"format": 99, "id": "x"}`, "upgrade Slipway"},
	} {
		dir := folderWith(t, folder.file, folder.content)
		refused(t, up(dir, "--no-node"), folder.want)
		refused(t, exec.Command(testcluster.Binary("slipway"), "down", "--purge", "--data-dir", dir), folder.want)
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || read(t, filepath.Join(dir, folder.file)) != folder.content {
			t.Errorf("the folder now holds %v", entries)
		}
	}
}

func TestUpRefusesFlagsThatCannotWork(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	for flags, want := range map[string]string{
		"--timeout=0":                                       "more than 0",
		"--listen=::1":                                      "IPv4",
		"--listen=192.0.2.77":                               "not an address of this machine",
		"--openshift-version=4.18":                          "such as 4.18.0",
		"--openshift-version=4.18.0 --bare":                 "needs the platform",
		"--image-cache=cache":                               "need the node",
		"--registry-mirror=https://mirror.test":             "REGISTRY=URL",
		"--registry-mirror=../x=https://mirror.test":        "REGISTRY=URL",
		"--registry-mirror=quay.io=mirror.test":             "http or https",
		"--registry-mirror=quay.io=https://a:b@mirror.test": "nothing else",
	} {
		refused(t, up(dir, append(strings.Fields(flags), "--no-node")...), want)
	}
	absent(t, dir)
}

func TestUpGivesUpAtItsTimeout(t *testing.T) {
	t.Parallel()
	bin := installed(t, "#!/bin/sh\nexec sleep 600")
	dir := filepath.Join(t.TempDir(), "data")
	cmd := up(dir, "--no-node", "--timeout=1s")
	cmd.Path = filepath.Join(bin, "slipway")
	refused(t, cmd, "not ready after 1s", "--timeout", filepath.Join(dir, "logs"))
	absent(t, filepath.Join(dir, "control.sock"))
}

func TestStatusSaysHowToStart(t *testing.T) {
	refused(t, exec.Command(testcluster.Binary("slipway"), "status", "--data-dir", t.TempDir()), "no cluster is running", "slipway up")
}

func TestUpRefusesAMissingTool(t *testing.T) {
	testcluster.NeedRoot(t)
	dir := filepath.Join(t.TempDir(), "data")
	for tool, debian := range map[string]string{"runc": "runc", "nft": "nftables"} {
		hide := fmt.Sprintf(`while path=$(PATH=$PATH:/usr/sbin:/sbin which %s); do mount --bind /dev/null "$path"; done`, tool)
		refused(t, inPrivateMounts(hide, up(dir)), tool, "apt-get install "+debian)
	}
	absent(t, dir)
}

func TestUpRefusesAFullDisk(t *testing.T) {
	testcluster.NeedRoot(t)
	disk := t.TempDir()
	refused(t, inPrivateMounts("mount -t tmpfs -o size=8m tmpfs "+disk, up(filepath.Join(disk, "data"))), "full disk", "free some space")
}

// installed copies the programs to a folder that any user can read, with another engine if one is given.
func installed(t *testing.T, engine string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "slipway-bin-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	script := `cp "$1"/slipway "$1"/slipway-shim .; if [ -z "$2" ]; then cp "$1"/slipway-engine .; else echo "$2" >slipway-engine; fi; chmod 777 . *`
	cmd := exec.Command("sh", "-ec", script, "sh", filepath.Dir(testcluster.Binary("slipway")), engine)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir
}

func TestTheUserWhoRanSudoOwnsTheCluster(t *testing.T) {
	testcluster.NeedRoot(t)
	bin := installed(t, "")
	dir := filepath.Join(bin, strings.Repeat("deep-", 30)) // Too long for a socket's address.
	const nobody = 65534
	as := func(uid uint32, cmd *exec.Cmd) *exec.Cmd {
		cmd.Path = filepath.Join(bin, "slipway")
		cmd.Dir = bin
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		cmd.Env = append(os.Environ(), "SUDO_UID=65534", "SUDO_GID=65534")
		return cmd
	}
	command := func(args ...string) *exec.Cmd {
		return exec.Command(testcluster.Binary("slipway"), append(args, "--data-dir", dir)...)
	}
	must := func(cmd *exec.Cmd) {
		t.Helper()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v: %s", cmd.Args, err, out)
		}
	}
	t.Cleanup(func() { _ = command("down", "--purge").Run() })

	for uid, flags := range map[uint32][]string{nobody: {"--bare", "--no-node"}, 0: {"--bare"}} {
		must(as(uid, up(dir, flags...)))
		if info, err := os.Stat(filepath.Join(dir, "kubeconfig")); err != nil || info.Sys().(*syscall.Stat_t).Uid != nobody {
			t.Errorf("the kubeconfig must belong to the user: %v, %v", info, err)
		}
		must(as(nobody, command("status")))
		if uid == 0 {
			refused(t, as(nobody, up(dir, "--no-node")), "made with root", "through sudo")
		}
		refused(t, as(nobody-1, command("status")), "another user")
		must(as(nobody, command("down", "--purge")))
		absent(t, dir)
	}
}

func TestAFailedStartLeavesNothingRunning(t *testing.T) {
	testcluster.NeedRoot(t)
	bin := installed(t, "#!/bin/sh\necho cannot go on >&2; exit 3")
	dir := filepath.Join(t.TempDir(), "data")
	cmd := up(dir)
	cmd.Path = filepath.Join(bin, "slipway")
	refused(t, cmd, "did not start", "cannot go on", "its log is "+dir)
	absent(t, filepath.Join(dir, "control.sock"))
	absent(t, filepath.Join(dir, "cgroup.json")) // It goes once the cgroup is empty and removed.
}
