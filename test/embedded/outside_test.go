//go:build linux

package embedded

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	certutil "k8s.io/client-go/util/cert"

	"github.com/slipway-project/slipway/internal/embedded/usernet"
	"github.com/slipway-project/slipway/test/testcluster"
)

// outsideIP is the only other machine of the closed network in which this test runs.
const outsideIP = "192.0.2.10"

func TestClusterReachesTheOutsideThroughTheHost(t *testing.T) {
	testcluster.NeedRoot(t)
	besideOneOtherCluster(t)
	if !inClosedNetwork(t) {
		return
	}

	// The name server knows direct.test. Only the proxy knows proxied.test.
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	plain := httptest.NewServer(images)
	defer plain.Close()
	for _, way := range []string{"direct", "proxied"} {
		tag, _ := name.NewTag(plain.Listener.Addr().String() + "/" + way + ":1")
		if err := remote.Write(tag, testcluster.BusyboxImage(t, "echo pulled "+way+"; exec sleep 3600")); err != nil {
			t.Fatal(err)
		}
	}
	cert, key, err := certutil.GenerateSelfSignedCertKey("direct.test", nil, []string{"proxied.test"})
	pair, pairErr := tls.X509KeyPair(cert, key)
	if err := errors.Join(err, pairErr); err != nil {
		t.Fatal(err)
	}
	serve(t, outsideIP+":443", &tls.Config{Certificates: []tls.Certificate{pair}}, images)
	serve(t, outsideIP+":80", nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from outside") }))
	serve(t, "127.0.0.1:3128", nil, http.HandlerFunc(proxy))
	serve(t, "127.0.0.1:80", nil, http.NotFoundHandler())
	for variable, value := range map[string]string{
		"HTTP_PROXY": "http://localhost:3128", "HTTPS_PROXY": "ann:sesame@127.0.0.1:3128", "NO_PROXY": "direct.test",
		"SSL_CERT_FILE": filepath.Join(folderWith(t, "ca.crt", string(cert)), "ca.crt"),
	} {
		_ = os.Setenv(variable, value) // This process runs no other test.
	}

	c := testcluster.Start(t, testcluster.Options{Node: true, Bare: true, Args: []string{"--offline=false", "--host-loopback=false"}})
	p := c.Session(t)
	await := func(want string, args ...string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			if out, err := p.TryOC(args...); !strings.Contains(out, want) {
				return fmt.Errorf("oc %v gives %q, %v", args, out, fmt.Sprint(err))
			}
			return nil
		})
	}
	await("HTTPS_PROXY", "run", "probe", "--image=none", "--dry-run=server", "-o", "yaml")
	if pod := p.OC("run", "probe", "--image=none", "--dry-run=server", "-o", "yaml"); strings.Contains(pod, "sesame") {
		t.Errorf("a pod gets the proxy's password:\n%s", pod)
	}
	p.OC("run", "direct", "--image=direct.test/direct:1", "--env=http_proxy=")
	p.OC("run", "proxied", "--image=proxied.test/proxied:1")
	await("pulled direct", "logs", "direct")
	await("pulled proxied", "logs", "proxied")
	await("from outside", "exec", "direct", "--", "timeout", "3", "wget", "-qO-", "http://direct.test")
	await("through the proxy", "exec", "proxied", "--", "timeout", "3", "wget", "-qO-", "http://proxied.test")

	// The host's loopback stays closed, but for the proxy's port.
	for address, open := range map[string]bool{"169.254.77.2 3128": true, "169.254.77.2 80": false, "169.254.77.1 80": false} {
		if _, err := p.TryOC("exec", "direct", "--", "sh", "-c", "nc -w2 "+address+" -e true"); (err == nil) != open {
			t.Errorf("connecting to %s: %v", address, err)
		}
	}
}

// inClosedNetwork runs the test again in network and mount namespaces of its own, and reports whether this is that run.
// There it has a name server, and an /etc that it may change.
func inClosedNetwork(t *testing.T) bool {
	t.Helper()
	const inside = "SLIPWAY_TEST_CLOSED_NETWORK"
	if os.Getenv(inside) == "" {
		again := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		again.Env = append(os.Environ(), inside+"=1")
		again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return false
	}

	lo, err := netlink.LinkByName("lo")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(netlink.LinkSetUp(lo), netlink.AddrAdd(lo, &netlink.Addr{IPNet: netlink.NewIPNet(net.ParseIP(outsideIP))})); err != nil {
		t.Fatal(err)
	}
	shell(t, `mount -t tmpfs tmpfs "$1"; mkdir "$1/upper" "$1/work"
		mount -t overlay overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" /etc; umount "$1"
		rm -f /etc/resolv.conf; echo nameserver 127.0.0.53 >/etc/resolv.conf`, t.TempDir())
	serveNames(t)
	return true
}

func serveNames(t *testing.T) {
	t.Helper()
	socket, err := net.ListenPacket("udp", "127.0.0.53:53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			answer := new(dns.Msg).SetReply(query)
			answer.RecursionAvailable = true
			if question := query.Question[0]; question.Name != "direct.test." {
				answer.Rcode = dns.RcodeNameError
			} else if question.Qtype == dns.TypeA {
				record, _ := dns.NewRR("direct.test. 60 IN A " + outsideIP)
				answer.Answer = []dns.RR{record}
			}
			_ = w.WriteMsg(answer)
		}))
	}()
}

func serve(t *testing.T, address string, secure *tls.Config, handler http.Handler) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = http.Serve(listener, handler) }()
}

func proxy(w http.ResponseWriter, r *http.Request) {
	switch r.Host {
	case "proxied.test":
		fmt.Fprint(w, "through the proxy")
	case "proxied.test:443":
		if r.Header.Get("Proxy-Authorization") != "Basic YW5uOnNlc2FtZQ==" { // ann:sesame
			http.Error(w, "pulls must bring the login", http.StatusProxyAuthRequired)
			return
		}
		registry, err := net.Dial("tcp", outsideIP+":443")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		caller, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
		usernet.Splice(caller, registry)
	default:
		http.Error(w, "this should not have come through the proxy", http.StatusForbidden)
	}
}
