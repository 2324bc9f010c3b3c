package install_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-project/slipway/internal/embedded/pki"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
)

// controlPlane runs programs on the loopback, for as long as its test.
type controlPlane struct {
	*testing.T

	dir string
}

func (c controlPlane) path(elements ...string) string {
	return filepath.Join(append([]string{c.dir}, elements...)...)
}

// ports are free, and differ. They lie below those that the kernel hands out, so that no cluster
// which starts meanwhile is given one.
func (c controlPlane) ports(n int) (ports []string) {
	for number := 20000 + os.Getpid()%1000*n; number < 30000 && len(ports) < n; number++ {
		port := fmt.Sprint(number)
		if listener, err := new(net.ListenConfig).Listen(c.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			must(c.T, listener.Close())
			ports = append(ports, port)
		}
	}
	if len(ports) < n {
		c.Fatalf("only the ports %v are free", ports)
	}
	return ports
}

func (c controlPlane) start(name, program string, args ...string) {
	log, err := os.Create(c.path(name + ".log"))
	must(c.T, err)
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	c.Cleanup(func() {
		stop()
		_, _ = cmd.Wait(), log.Close()
		if text, _ := os.ReadFile(log.Name()); c.Failed() {
			c.Logf("The end of %s's log:\n%s", name, text[max(0, len(text)-2000):])
		}
	})
	must(c.T, cmd.Start())
}

func (c controlPlane) kubeconfig(identity, port string) string {
	path := c.path(identity, "kubeconfig")
	must(c.T, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"it": {Server: "https://127.0.0.1:" + port, CertificateAuthority: c.path(identity, pki.CAFile)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"it": {ClientCertificate: c.path(identity, pki.CertFile), ClientKey: c.path(identity, pki.KeyFile)}},
		Contexts:       map[string]*clientcmdapi.Context{"it": {Cluster: "it", AuthInfo: "it"}},
		CurrentContext: "it",
	}, path))
	return path
}

// startOlder returns an administrator's commands on Kubernetes 1.34, with the platform beside it.
func startOlder(t *testing.T) *testcluster.Project {
	if _, err := exec.LookPath("kube-apiserver"); err != nil && testing.Short() {
		t.Skip("needs Kubernetes 1.34's servers; `make test` installs them")
	}
	c := controlPlane{t, t.TempDir()}
	_, err := pki.Store{Dir: c.dir, Lifetime: 24 * time.Hour}.Ensure(time.Now(), []pki.Identity{
		{Name: "admin", Authority: "ca", User: "admin", Groups: []string{"system:masters"}, Hosts: []string{"127.0.0.1"}},
		{Name: "platform", Authority: "ca", User: install.User, Hosts: []string{install.ServiceHost, "localhost"}},
		{Name: "proxy", Authority: "proxy-ca", User: "proxy"},
	})
	must(t, err)
	ports := c.ports(4)
	etcd, peer, api, serve := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], ports[2], ports[3]
	admin, key := c.kubeconfig("admin", api), c.path("admin", pki.KeyFile)
	oc := (&testcluster.Cluster{Dir: c.path("data"), Kubeconfig: admin}).Session(t)

	c.start("etcd", testcluster.Binary("slipway-engine"), "etcd", "--data-dir="+c.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer)
	c.start("kube-apiserver", "kube-apiserver", "--etcd-servers="+etcd, "--authorization-mode=RBAC",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--secure-port="+api,
		"--tls-cert-file="+c.path("admin", pki.CertFile), "--tls-private-key-file="+key, "--client-ca-file="+c.path("admin", pki.CAFile),
		"--service-cluster-ip-range=172.30.0.0/16", "--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--requestheader-client-ca-file="+c.path("proxy", pki.CAFile), "--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file="+c.path("proxy", pki.CertFile), "--proxy-client-key-file="+c.path("proxy", pki.KeyFile))
	comesToPrint(t, oc, "ok", "get", "--raw=/readyz")

	must(t, os.WriteFile(c.path("config.yaml"), []byte("apiVersion: operator.openshift.io/v1\nkind: GenericOperatorConfig\nservingInfo: {bindAddress: '127.0.0.1:"+serve+"'}"), 0o600))
	c.start("serve", testcluster.Binary("slipway"), "serve", "--config="+c.path("config.yaml"), "--setup-kubeconfig="+admin,
		"--kubeconfig="+c.kubeconfig("platform", api), "--cert-dir="+c.path("platform"), "--external-name=localhost", "--state-dir="+c.path("state"))
	comesToPrint(t, oc, "ok", "get", "--raw=/readyz", "--server=https://localhost:"+serve)
	c.start("kube-controller-manager", "kube-controller-manager", "--kubeconfig="+admin, "--leader-elect=false", "--secure-port=0",
		"--use-service-account-credentials", "--service-account-private-key-file="+key, "--flex-volume-plugin-dir="+c.path("flex"))
	return oc
}

// Its kube-apiserver lacks MutatingAdmissionPolicy, which the platform must not wait for.
func TestTheAPIsWorkOnKubernetes134(t *testing.T) {
	t.Parallel()
	oc := startOlder(t)
	if version := oc.OC("get", "--raw=/version"); !strings.Contains(version, `"v1.34.`) {
		t.Fatalf("the kube-apiserver on the PATH is %s", version)
	}
	oc.OC("new-project", "shop")
	operatorsWork(t, oc)
	broker := registerBroker(t, oc, "127.0.0.1")
	apply(oc, instance, "db")
	apply(oc, binding)
	awaitReady(oc, "servicebinding/db")

	apply(oc, app, 0, "localhost/none:1")
	oc.OC("rollout", "status", "dc/web")
	oc.OC("set", "env", "dc/web", "COLOR=blue")
	oc.OC("rollout", "status", "dc/web")
	oc.OCWithInput(fmt.Sprintf(app, 2, "localhost/none:1"), "apply", "--server-side", "--force-conflicts", "-f", "-")
	comesToPrint(t, oc, "Pending Pending", "get", "pods", "-o", "jsonpath={.items[*].status.phase}")
	if text := oc.OC("explain", "dc.spec.triggers"); !strings.Contains(text, "imageChangeParams") {
		t.Errorf("oc explain prints %s", text)
	}
	oc.OC("delete", "dc/web")
	comesToPrint(t, oc, "", "get", "rc,pods")
	oc.OC("delete", "project", "shop", "--timeout=3m")
	if instances := broker.Instances(); len(instances) > 0 {
		t.Errorf("the broker still holds %v", instances)
	}
}
