//go:build linux

// Package embedded tests the life of the embedded cluster: how it starts, fails, crashes and stops.
package embedded

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/test/testcluster"
)

var clusterSlots = make(chan struct{}, 2)

// besideOneOtherCluster is t.Parallel for a test that starts clusters. More than two at once only slow each other.
func besideOneOtherCluster(t *testing.T) {
	t.Parallel()
	clusterSlots <- struct{}{}
	t.Cleanup(func() { <-clusterSlots })
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// hostState is what a cluster must leave as it is, even while it runs.
func hostState(t *testing.T) map[string]string {
	t.Helper()
	state := map[string]string{}
	for _, path := range []string{"/proc/self/mounts", "/proc/net/route", "/proc/sys/kernel/hostname", "/proc/sys/kernel/panic",
		"/proc/sys/kernel/panic_on_oops", "/proc/sys/vm/overcommit_memory", "/proc/sys/net/ipv4/ip_forward"} {
		state[path] = read(t, path)
	}
	for _, pattern := range []string{"/sys/class/net/*", "/var/lib/kubelet", "/var/lib/containerd", "/var/log/pods", "/run/slipway", "/etc/cni"} {
		found, _ := filepath.Glob(pattern)
		state[pattern] = strings.Join(found, " ")
	}
	firewall, err := testcluster.Command{Program: "nft", Args: []string{"--stateless", "list", "ruleset"}}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	state["firewall"] = firewall
	return state
}

// cgroups returns the folders of the cgroups of the cluster that had this supervisor.
func cgroups(supervisor int) []string {
	var found []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, _ error) error {
		if ours, _ := filepath.Match(fmt.Sprintf("slipway-*-%d", supervisor), entry.Name()); ours {
			found = append(found, path)
			return filepath.SkipDir
		}
		return nil
	})
	return found
}

// members returns the processes in a cluster's cgroup, pods included.
func members(supervisor int) []string {
	var pids []string
	for _, root := range cgroups(supervisor) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "cgroup.procs" {
				content, _ := os.ReadFile(path)
				pids = append(pids, strings.Fields(string(content))...)
			}
			return nil
		})
	}
	return pids
}

func awaitReady(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if status := c.Status(t); !status.Ready {
			return fmt.Errorf("the cluster is not ready: %+v", status.Components)
		}
		return nil
	})
}

func TestClusterSurvivesCrashesAndLeavesTheHostAlone(t *testing.T) {
	testcluster.NeedRoot(t)
	before := hostState(t)
	c := testcluster.Start(t, testcluster.Options{Node: true})
	p := c.Project(t)
	p.OCWithInput(fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [
		{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
		 "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}},
		{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {
		 "containers": [{"name": "c", "image": %q, "volumeMounts": [{"name": "v", "mountPath": "/data"}],
		  "command": ["sh", "-c", "trap 'echo stopped >>/data/story; exit' TERM; echo started >>/data/story; sleep 3600 & wait"]}],
		 "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}}]}`, c.Busybox(t)), "create", "-f", "-")
	story := func(t *testing.T, want string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			if got, err := p.TryOC("exec", "app", "--", "cat", "/data/story"); strings.Join(strings.Fields(got), " ") != want {
				return fmt.Errorf("the pod's story is %q (%v), want %q", got, fmt.Sprint(err), want)
			}
			return nil
		})
	}
	story(t, "started")
	if diff := cmp.Diff(before, hostState(t)); diff != "" {
		t.Errorf("the running cluster changed the host:\n%s", diff)
	}

	t.Run("secrets and keys are private", func(t *testing.T) {
		p.OC("create", "secret", "generic", "s", "--from-literal=k=a-secret-value")
		p.OC("create", "configmap", "m", "--from-literal=k=a-public-value")
		logs, _ := filepath.Glob(filepath.Join(c.Dir, "etcd/member/wal/*.wal"))
		if stored := read(t, logs[0]); strings.Contains(stored, "a-secret-value") || !strings.Contains(stored, "a-public-value") {
			t.Error("etcd's log must hold the ConfigMap in the clear, and not the Secret")
		}
		private, _ := filepath.Glob(filepath.Join(c.Dir, "pki/*/tls.key"))
		for _, path := range append(private, c.Kubeconfig, filepath.Join(c.Dir, "pki/encryption.yaml"), filepath.Join(c.Dir, "control.sock")) {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("%s: %v, %v", path, info, err)
			}
		}
	})

	t.Run("a second up is refused", func(t *testing.T) {
		if _, err := c.Run("up", "--detach", "--offline", "--free-ports"); err == nil || !strings.Contains(err.Error(), "in use by a running cluster") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("children that die are restarted", func(t *testing.T) {
		victims := map[string]bool{"containerd": true, "kubelet": true, "kube-apiserver": true}
		for _, part := range c.Status(t).Components {
			if victims[part.Name] {
				_ = syscall.Kill(part.PID, syscall.SIGKILL)
			}
		}
		testcluster.Eventually(t, func() error {
			for _, part := range c.Status(t).Components {
				if victims[part.Name] && part.Restarts == 0 {
					return fmt.Errorf("%s has not been restarted", part.Name)
				}
			}
			return nil
		})
		awaitReady(t, c)
		story(t, "started")
	})

	t.Run("kill -9 ends everything and loses nothing", func(t *testing.T) {
		supervisor := c.Status(t).PID
		if len(members(supervisor)) == 0 {
			t.Fatal("the cluster's cgroup is empty")
		}
		for n := range 50 {
			meta := metav1.ObjectMeta{Namespace: p.Name, Name: fmt.Sprint("m", n), Labels: map[string]string{"acknowledged": "yes"}}
			if err := c.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta}); err != nil {
				t.Fatal(err)
			}
		}
		_ = syscall.Kill(supervisor, syscall.SIGKILL)
		testcluster.Eventually(t, func() error {
			if left := members(supervisor); len(left) > 0 {
				return fmt.Errorf("processes %v outlive the supervisor", left)
			}
			return nil
		})
		testcluster.Eventually(t, func() error { // The folder's lock can outlast them by a moment.
			lock, err := datadir.Dir(c.Dir).Lock()
			if err != nil {
				return err
			}
			return lock.Close()
		})
		c.Up(t)
		var kept corev1.ConfigMapList
		if err := c.Client.List(t.Context(), &kept, client.HasLabels{"acknowledged"}); err != nil || len(kept.Items) != 50 {
			t.Errorf("%d of 50 writes kept: %v", len(kept.Items), err)
		}
		story(t, "started started")
		if left := cgroups(supervisor); len(left) > 0 {
			t.Errorf("the crashed cluster's cgroups remain: %v", left)
		}
	})

	t.Run("down lets pods finish", func(t *testing.T) {
		if _, err := c.Run("down"); err != nil {
			t.Fatal(err)
		}
		c.Up(t)
		story(t, "started started stopped started")
	})

	supervisor := c.Status(t).PID
	if _, err := c.Run("down", "--purge"); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(c.Dir); !os.IsNotExist(err) || len(cgroups(supervisor)) > 0 {
		t.Errorf("after the purge: the folder gives %v, and the cgroups are %v", err, cgroups(supervisor))
	}
	if diff := cmp.Diff(before, hostState(t)); diff != "" {
		t.Errorf("the cluster changed the host:\n%s", diff)
	}
}

func TestClusterOutlivesItsCertificates(t *testing.T) {
	besideOneOtherCluster(t)
	c := testcluster.Start(t, testcluster.Options{Bare: true, Args: []string{"--certificate-lifetime=45s"}})
	first, err := certutil.CertsFromFile(filepath.Join(c.Dir, "pki/admin/tls.crt"))
	if err != nil {
		t.Fatal(err)
	}
	oldConfig := read(t, c.Kubeconfig)
	<-time.After(time.Until(first[0].NotAfter.Add(time.Second)))

	awaitReady(t, c)
	testcluster.Eventually(t, func() error {
		_, err := c.Session(t).TryOC("get", "serviceaccount", "default")
		return err
	})
	if oldConfig == read(t, c.Kubeconfig) {
		t.Error("the kubeconfig still holds the expired certificate")
	}
}
