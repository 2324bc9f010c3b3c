package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/slipway-project/slipway/test/testcluster"
)

// webPod runs the busybox web server as the pod "web" of a new project.
func webPod(t *testing.T) *testcluster.Project {
	t.Helper()
	c := cluster(t)
	p := c.Project(t)
	p.OC("run", "web", "--image", c.Busybox(t), "--port=8080", "--expose")
	p.OC("wait", "--for=condition=Ready", "--timeout=3m", "pod/web")
	return p
}

func awaitOutput(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if out, err := p.TryOC(args...); err != nil || !strings.Contains(out, want) {
			return fmt.Errorf("oc %v gives %q, %v; want %q", args, out, fmt.Sprint(err), want)
		}
		return nil
	})
}

func TestNodeServesServicesDNSLogsAndPortForward(t *testing.T) {
	t.Parallel()
	p := webPod(t)
	p.OC("run", "client", "--image", cluster(t).Busybox(t))
	awaitOutput(t, p, "hello", "exec", "client", "--", "timeout", "3", "wget", "-qO-", "http://web:8080")
	// A pod reaches itself through its own Service.
	awaitOutput(t, p, "hello", "exec", "web", "--", "timeout", "3", "wget", "-qO-", "http://web."+p.Name+".svc.cluster.local:8080")
	awaitOutput(t, p, "hello", "logs", "web")

	forward := exec.CommandContext(t.Context(), "oc", "--kubeconfig", p.Kubeconfig, "port-forward", "--address=127.0.0.1", "pod/web", ":8080")
	stdout, _ := forward.StdoutPipe()
	if err := forward.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = forward.Wait() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	response, err := http.Get("http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line))
	if err != nil {
		t.Fatalf("after %q: %v", line, err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); string(body) != "hello\n" {
		t.Errorf("the forwarded port answers %q", body)
	}
}

func TestNodeKeepsPodsFromItsOwnPorts(t *testing.T) {
	t.Parallel()
	p := webPod(t)
	nodeIP := p.OC("get", "pod/web", "-o", "jsonpath={.status.hostIP}")
	// Of all that listens in the node, only these may be open to a pod.
	open := map[string]bool{"53": true, "6443": true, "10250": true}
	for _, port := range []string{"53", "2379", "2380", "6443", "8181", "10248", "10249", "10250", "10255", "10256", "10257", "10259"} {
		_, err := p.TryOC("exec", "web", "--", "nc", "-w2", nodeIP, port, "-e", "true")
		if (err == nil) != open[port] {
			t.Errorf("connecting to the node's port %s: %v", port, err)
		}
	}
	// curl stands where a pod with the host's network would.
	netns := fmt.Sprintf("--net=/proc/%d/ns/net", cluster(t).Status(t).Components[0].PID)
	curl := func(args ...string) (string, error) {
		return testcluster.Command{Program: "nsenter", Args: append([]string{netns, "curl", "-sSk", "--noproxy", "*"}, args...)}.Run(t.Context())
	}
	if out, err := curl("https://" + nodeIP + ":10250/pods"); err != nil || !strings.Contains(out, "Unauthorized") {
		t.Errorf("the kubelet answers a stranger with %q, %v", out, err)
	}
	for identity, trusted := range map[string]bool{"etcd-client": true, "admin": false} {
		files := filepath.Join(cluster(t).Dir, "pki", identity)
		if _, err := curl("--cert", files+"/tls.crt", "--key", files+"/tls.key", "https://127.0.0.1:2379/health"); (err == nil) != trusted {
			t.Errorf("calling etcd as %s: %v", identity, err)
		}
	}
}

func TestAHostPortLeadsToItsPodUntilThatGoes(t *testing.T) {
	t.Parallel()
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: %q, ports: [{containerPort: 8080, hostPort: %d}]}]}}`
	p, image := webPod(t), cluster(t).Busybox(t)
	p.OC("adm", "policy", "add-scc-to-user", "hostnetwork-v2", "-z", "default")
	create := func(name string, port int) {
		testcluster.Eventually(t, func() error { // The project's Pod Security labels follow the grant.
			command := p.Command("oc", "create", "-f", "-")
			command.Stdin = fmt.Sprintf(pod, name, image, port)
			_, err := command.Run(t.Context())
			return err
		})
	}
	address := "http://" + p.OC("get", "pod/web", "-o", "jsonpath={.status.hostIP}") + ":18500"

	// The second pod has another address, so it answers only if the first one's rules have gone.
	for _, name := range []string{"first", "second"} {
		create(name, 18500)
		for _, from := range []string{"web", name} {
			awaitOutput(t, p, "hello", "exec", from, "--", "timeout", "3", "wget", "-qO-", address)
		}
		p.OC("delete", "pod", name)
	}

	create("greedy", 6443)
	awaitOutput(t, p, "the node itself uses hostPort 6443", "get", "events")
}

func TestNodeOfflineReachesOnlyTheHostLoopback(t *testing.T) {
	t.Parallel()
	p := webPod(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from the host") }))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	awaitOutput(t, p, "from the host", "exec", "web", "--", "timeout", "3", "wget", "-qO-", "http://host.slipway.internal:"+address.Port())

	routes, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/route", cluster(t).Status(t).Components[0].PID))
	if err != nil || !bytes.Contains(routes, []byte("uplink")) || regexp.MustCompile(`(?m)^\S+\t00000000\t`).Match(routes) {
		t.Errorf("an offline node must have no default route; it has %v\n%s", err, routes)
	}
}

func TestNodeVolumeOutlivesItsPodAndGoesWithItsClaim(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	const claim = `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": %q},
		"spec": {"accessModes": ["ReadWriteOnce"], "volumeMode": %q, "resources": {"requests": {"storage": "1Mi"}}}}`
	p.OCWithInput(fmt.Sprintf(claim, "data", "Filesystem"), "create", "-f", "-")
	p.OCWithInput(fmt.Sprintf(claim, "raw", "Block"), "create", "-f", "-")
	for _, step := range [][2]string{{"writer", "echo kept | tee /data/file"}, {"reader", "cat /data/file"}} {
		p.OCWithInput(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": {"restartPolicy": "Never",
			"containers": [{"name": "c", "image": %q, "command": ["sh", "-c", %q], "volumeMounts": [{"name": "v", "mountPath": "/data"}]}],
			"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}}`, step[0], c.Busybox(t), step[1]), "create", "-f", "-")
		awaitOutput(t, p, "kept", "logs", step[0])
		p.OC("delete", "pod", step[0])
	}
	awaitOutput(t, p, "remove volumeMode: Block", "describe", "pvc/raw")

	folder := filepath.Join(c.Dir, "volumes", p.OC("get", "pvc/data", "-o", "jsonpath={.spec.volumeName}"))
	if _, err := os.Stat(filepath.Join(folder, "file")); err != nil {
		t.Fatal(err)
	}
	p.OC("delete", "pvc/data")
	testcluster.Eventually(t, func() error {
		if _, err := os.Stat(folder); !os.IsNotExist(err) {
			return fmt.Errorf("%s is still there", folder)
		}
		return nil
	})
}

func TestNodeLoadsArchivesOfEachKind(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	load := func(archive string) (string, error) {
		return testcluster.Command{Program: testcluster.Binary("slipway"), Args: []string{"image", "load", "-", "--data-dir", c.Dir}, Stdin: archive}.Run(t.Context())
	}
	docker, err := os.ReadFile(testcluster.Archive(t, "short:1", testcluster.BusyboxImage(t, "echo from docker")))
	if err != nil {
		t.Fatal(err)
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(docker)
	_ = zipper.Close()
	oci := func(name string) string {
		folder, err := layout.Write(t.TempDir(), empty.Index)
		if err == nil {
			err = folder.AppendImage(testcluster.BusyboxImage(t, "echo from oci"), layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": name}))
		}
		if err != nil {
			t.Fatal(err)
		}
		archive, err := testcluster.Command{Program: "tar", Args: []string{"-C", string(folder), "-c", "."}}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return archive
	}

	for kind, archive := range map[string][2]string{"docker": {"short:1", zipped.String()}, "oci": {"localhost/oci:1", oci("localhost/oci:1")}} {
		if _, err := load(archive[1]); err != nil {
			t.Fatal(err)
		}
		p.OC("run", kind, "--image", archive[0], "--restart=Never", "--image-pull-policy=Never")
		awaitOutput(t, p, "from "+kind, "logs", kind)
	}
	for archive, want := range map[string]string{"not an archive": "not a whole", string(docker[:len(docker)/2]): "not a whole", oci(""): "names no image", oci("v1"): "names no image"} {
		if _, err := load(archive); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("loading a bad archive: %v; want %q", err, want)
		}
	}
}

func TestNoServiceClaimsAnOutsideAddress(t *testing.T) {
	t.Parallel()
	create := cluster(t).Session(t).Command("oc", "create", "--dry-run=server", "-f", "-")
	create.Stdin = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "claim"}, "spec": {"externalIPs": ["192.0.2.1"], "ports": [{"port": 80}]}}`
	if _, err := create.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "external IPs is denied") {
		t.Errorf("oc says %v", err)
	}
}
