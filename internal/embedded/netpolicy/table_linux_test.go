package netpolicy

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The test runs itself again in user and network namespaces of its own, as a cluster without root does.
func TestALargeTableLoadsAndEmptiesInAUserNamespace(t *testing.T) {
	const inside = "SLIPWAY_TEST_IN_NAMESPACE"
	if testing.Short() {
		t.Skip("needs nft and user namespaces; `make test` runs it")
	}
	if os.Getenv(inside) == "" {
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), inside+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
		again.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}

	if err := preventSpoofing(); err != nil {
		t.Fatal(err)
	}
	kernel := table{inNode: func(f func() error) error { return f() }}
	for _, pods := range []int{100, 40, 0} {
		if err := kernel.apply(render(largeRuleset(pods), []netip.Addr{netip.MustParseAddr("198.51.100.1")})); err != nil {
			t.Fatal(err)
		}

		listed, err := exec.CommandContext(t.Context(), "nft", "list", "ruleset").Output()
		if chains, jumps := strings.Count(string(listed), "chain allow-"), strings.Count(string(listed), "jump allow-"); err != nil || chains != pods || jumps != pods {
			t.Errorf("for %d pods the kernel has %d chains and %d jumps (%v)", pods, chains, jumps, err)
		}
	}
}

// largeRuleset gives each pod rules of its own, which also depend on the number of pods.
func largeRuleset(pods int) Ruleset {
	var peers []Range
	for i := range uint32(250) {
		peers = append(peers, Range{4 * i, 4*i + 1})
	}

	ruleset := Ruleset{Ingress: map[netip.Addr][]Rule{}}
	for i := range pods {
		ports := []Range{single(uint32(pods)), {1000, uint32(1001 + i)}}
		ruleset.Ingress[netip.MustParseAddr(fmt.Sprint("192.0.2.", i))] = []Rule{{Peers: peers, Protocol: corev1.ProtocolSCTP, Ports: ports}}
	}
	return ruleset
}
