//go:build linux

package embedded

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/test/testcluster"
)

// laptop is an ordinary user's account, with the release unpacked in its home, on a machine that has not been prepared for Slipway.
type laptop struct {
	*testing.T
	uid  int
	home string
}

func newLaptop(t *testing.T) laptop {
	home, err := os.MkdirTemp("", "slipway-home-")
	if err != nil {
		t.Fatal(err)
	}
	// The UID names the user's cgroups, which other runs of this test can see.
	l := laptop{t, 70000 + os.Getpid()%30000, filepath.Join(home, "Dev O'Neil")}
	shell(t, `chmod 755 "$1"; mkdir "$2"; tar -xzf "$4" -C "$2" --strip-components=1; chown -R "$3:$3" "$2"
		echo "slipway-dev:x:$3:$3::$2:/bin/sh" >>/etc/passwd; : >/etc/subuid; : >/etc/subgid
		mount -t tmpfs tmpfs /dev/net; mknod -m 600 /dev/net/tun c 10 200`,
		home, l.home, fmt.Sprint(l.uid), tarball())

	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := l.try(`slipway get pods,events -A; tail -n 8 .slipway/logs/*.log | cut -c1-300`)
			t.Log(logs)
		}
		_, _ = l.try("slipway down --purge")
		shell(t, `rm -rf "$1"; find /sys/fs/cgroup -name "delegated-$2" -prune -exec rmdir {} + 2>/dev/null || true`, home, fmt.Sprint(l.uid))
	})
	return l
}

// command is a shell script that the user runs, under a strict umask.
func (l laptop) command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-ec", "umask 077; "+script)
	cmd.Dir = l.home
	cmd.Env = []string{"HOME=" + l.home, "PATH=" + l.home + "/bin:/usr/bin:/bin", "KUBECONFIG=" + l.home + "/.slipway/kubeconfig"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(l.uid), Gid: uint32(l.uid)}}
	return cmd
}

func (l laptop) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*testcluster.Patience)
	defer cancel()
	out, err := l.command(ctx, script).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return string(out), err
}

func (l laptop) run(script string) string {
	l.Helper()
	out, err := l.try(script)
	if err != nil {
		l.Fatal(err)
	}
	return out
}

func (l laptop) await(want, script string) {
	l.Helper()
	testcluster.Eventually(l.T, func() error {
		if out, _ := l.try(script); !strings.Contains(out, want) {
			return fmt.Errorf("%s prints %q, want %q", script, out, want)
		}
		return nil
	})
}

func (l laptop) write(name, content string) {
	l.Helper()
	if err := os.WriteFile(filepath.Join(l.home, name), []byte(content), 0o644); err != nil {
		l.Fatal(err)
	}
}

func TestAnOrdinaryUserRunsTheMainJob(t *testing.T) {
	testcluster.NeedRoot(t)
	if _, err := os.Stat("/sys/fs/cgroup/memory"); err != nil {
		t.Skip("on cgroup v2 this needs a user's systemd; `make test-guest` has one")
	}
	besideOneOtherCluster(t)
	if !inClosedNetwork(t) {
		return
	}
	serve(t, outsideIP+":80", nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from outside") }))

	l := newLaptop(t)
	l.followTheDoctor()
	status := l.start()
	l.buildAndRun()
	l.reachFromAnotherMachine(status)
	l.isolate()
	l.deployAFolder()
	l.restartInTheForeground()

	l.run("slipway down --purge")
	absent(t, filepath.Join(l.home, ".slipway"))
}

func (l laptop) followTheDoctor() {
	var checks []embedded.Check
	out, failed := l.try("slipway doctor -o json 2>/dev/null")
	if err := json.Unmarshal([]byte(out), &checks); err != nil || failed == nil {
		l.Fatalf("the doctor says %s (%v)", out, err)
	}
	refusal, _ := l.try("slipway up --detach")
	absent(l.T, filepath.Join(l.home, ".slipway"))

	// Only these are this test's own to change.
	lacking := []string{"Network device", "Cgroups", "Subordinate UIDs", "Subordinate GIDs"}
	for _, check := range checks {
		if !slices.Contains(lacking, check.Name) {
			continue
		}
		if check.Fix == "" || !strings.Contains(refusal, check.Fix) {
			l.Fatalf("the doctor finds %+v, and up says %s", check, refusal)
		}
		shell(l.T, `sudo() { "$@"; }; `+check.Fix)
	}
	l.run("slipway doctor")
}

func (l laptop) start() (status control.Status) {
	greeting := l.run("slipway up --detach --listen " + outsideIP)
	export := regexp.MustCompile(`export KUBECONFIG=.*`).FindString(greeting)
	l.run("unset KUBECONFIG; " + export + `; test -s "$KUBECONFIG"`)

	testcluster.Eventually(l.T, func() error {
		out, err := l.try("slipway status -o json")
		return errors.Join(err, json.Unmarshal([]byte(out), &status))
	})
	process, err := os.Stat(fmt.Sprint("/proc/", status.PID))
	if err != nil || int(process.Sys().(*syscall.Stat_t).Uid) != l.uid {
		l.Fatalf("the supervisor is not the user's: %+v, %v", process, err)
	}
	return status
}

const rootlessApp = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: web}
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web}
spec:
  triggers: [{type: ConfigChange}]
  source:
    dockerfile: |
      FROM base
      USER 0
      RUN mkdir /www && echo built from source >/www/index.html && chown -R 1001:0 /www
      USER 1001
  strategy: {dockerStrategy: {from: {kind: ImageStreamTag, name: "base:1"}}}
  output: {to: {kind: ImageStreamTag, name: "web:latest"}}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 1
  selector: {app: web}
  triggers: [{type: ImageChange, imageChangeParams: {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: "web:latest"}}}]
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      containers:
      - name: web
        image: " "
        command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /www & wait"]
        resources: {limits: {memory: 64Mi}}
        volumeMounts: [{name: data, mountPath: /data}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 8080, nodePort: 30080}]}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: web
  annotations: {haproxy.router.openshift.io/ip_allowlist: ` + outsideIP + `}
spec: {host: web.test, to: {kind: Service, name: web}}
`

func (l laptop) buildAndRun() {
	l.write("base.tar", read(l.T, testcluster.Archive(l.T, "localhost/base:1", testcluster.BusyboxImage(l.T, "trap exit TERM; sleep 3600 & wait"))))
	l.write("app.yaml", rootlessApp)
	l.run("slipway new-project shop; slipway image load base.tar")
	l.await("pushed", "slipway image push base.tar shop/base:1 && echo pushed")
	shell(l.T, `cd "$1"; NO_PROXY='*' oc --kubeconfig=.slipway/kubeconfig --cache-dir="$2" --request-timeout=2m apply -f app.yaml`, l.home, l.TempDir())

	l.await("Complete", "slipway get builds -o 'jsonpath={.items[*].status.phase}'")
	l.await("written", "slipway exec dc/web -- sh -c 'echo kept >/data/file && echo written'")
	l.await("67108864", "slipway exec dc/web -- cat /sys/fs/cgroup/memory/memory.limit_in_bytes")
	l.await("from outside", "slipway exec dc/web -- timeout 3 wget -qO- http://direct.test")
}

func (l laptop) reachFromAnotherMachine(status control.Status) {
	// The user's kubeconfig has verified the API's certificate for this address.
	if status.API != "https://"+outsideIP+":6443" || status.Console != "https://"+outsideIP+":8444" || status.Registry != "127.0.0.1:5000" {
		l.Errorf("the addresses are %+v", status)
	}
	l.await("built from source", "curl -sS -H 'Host: web.test' http://"+status.Router)
	l.await("built from source", "curl -sS http://"+outsideIP+":30080")
	l.await("connected", "curl -sS -o /dev/null --cacert .slipway/pki/platform/ca.crt "+status.Console+" && echo connected")

	// The route's allowlist tells this machine from the other.
	if page, _ := l.try("curl -sS -H 'Host: web.test' http://127.0.0.1:8080"); strings.Contains(page, "built from source") {
		l.Error("the route answers a client that is not on its allowlist")
	}
	if conn, err := net.Dial("tcp", outsideIP+":5000"); err == nil {
		_ = conn.Close()
		l.Error("the registry is published to other machines")
	}
}

func (l laptop) isolate() {
	l.write("client.json", `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": {"containers": [{"name": "c", "image": "localhost/base:1"}]}}`)
	l.write("deny.json", `{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}, "spec": {"podSelector": {}}}`)
	const call = "slipway exec client -- sh -c 'timeout 2 wget -qO- http://web:8080 || echo shut out'"

	l.run("slipway apply -f client.json")
	l.await("built from source", call)
	l.run("slipway apply -f deny.json")
	l.await("shut out", call)
}

func (l laptop) deployAFolder() {
	site := testcluster.BusyboxSite(l.T, "FROM scratch\nCOPY busybox /busybox\nCOPY www /www\nCMD [\"/busybox\", \"httpd\", \"-f\", \"-p\", \"8080\", \"-h\", \"/www\"]\n")
	shell(l.T, `cp -r "$1" "$2"`, site, l.home)
	l.run("slipway new-project pages; slipway deploy site >url")
	l.await("hello", `curl -sS --connect-to ::127.0.0.1: "$(cat url)"`)
	l.run("slipway delete deployment/site; slipway project shop")
}

func (l laptop) restartInTheForeground() {
	l.run("slipway down")
	refused(l.T, up(filepath.Join(l.home, ".slipway")), "made without root")

	cmd := l.command(l.Context(), "exec slipway up --offline")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		l.Fatal(err)
	}
	for lines := bufio.NewScanner(out); !strings.Contains(lines.Text(), "export KUBECONFIG"); {
		if !lines.Scan() {
			l.Fatalf("up ended: %v: %s", cmd.Wait(), &stderr)
		}
	}
	l.await("kept", "slipway exec dc/web -- cat /data/file")

	_ = cmd.Process.Signal(os.Interrupt)
	_, _ = io.Copy(io.Discard, out)
	if err := cmd.Wait(); err != nil {
		l.Errorf("after Ctrl-C: %v: %s", err, &stderr)
	}
	l.await("no cluster is running", "slipway status")
}
