//go:build linux

package bench

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/slipway-project/slipway/test/testcluster"
)

// Every policy isolates both pods in both directions, and allows a port and a block of its own.
const benchPolicy = `
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p%[1]d}, spec: {podSelector: {},
 ingress: [{from: [{podSelector: {matchLabels: {run: client}}}], ports: [{port: %[1]d}]}, {from: [{ipBlock: {cidr: 192.0.2.%[2]d/32}}]}],
 egress: [{to: [{podSelector: {matchLabels: {run: server}}}], ports: [{port: %[1]d}]}, {to: [{ipBlock: {cidr: 192.0.2.%[2]d/32}}]}]}}`

// Each side has a cluster of its own, so that the baseline's node has no rules at all.
func BenchmarkPolicies(b *testing.B) {
	rates := alternate(15, connections(b, 100), connections(b, 0))
	rates.report(b, "new connections, 100 policies", "k/s", "at least 0.9x")
}

// connections returns a measurement in thousands of connections a second from one pod to another.
func connections(b *testing.B, policies int) func() float64 {
	c := testcluster.Start(b, testcluster.Options{Node: true})
	p := c.Project(b)
	var manifests strings.Builder
	for i := range policies {
		fmt.Fprintf(&manifests, benchPolicy, 8080-2*i, 2*i)
	}
	if policies > 0 {
		p.OCWithInput(manifests.String(), "create", "-f", "-")
	}

	in := map[string]func(func() error) error{}
	for _, name := range []string{"client", "server"} {
		p.OC("run", name, "--image", c.Busybox(b), "--env=MARK="+p.Name+name, "--", "sleep", "1h")
		p.OC("wait", "--for=condition=Ready", "--timeout=2m", "pod/"+name)
		network := testcluster.PodNetwork(b, "MARK="+p.Name+name)
		in[name] = func(f func() error) error { return ns.WithNetNSPath(network, func(ns.NetNS) error { return f() }) }
	}
	server := p.OC("get", "pod/server", "-o", "jsonpath={.status.podIP}")
	must(b, in["server"](func() error { return errors.Join(acceptAll(b, ":8080"), acceptAll(b, ":8081")) }))

	if open := in["client"](func() error { return connect(server + ":8081") }) == nil; open != (policies == 0) {
		b.Fatalf("with %d policies, a port that none names is open: %v", policies, open)
	}
	return func() float64 {
		n, began := 0, time.Now()
		must(b, in["client"](func() (err error) {
			for ; err == nil && time.Since(began) < 500*time.Millisecond; n++ {
				err = connect(server + ":8080")
			}
			return err
		}))
		return float64(n) / time.Since(began).Seconds() / 1000
	}
}

func acceptAll(b *testing.B, address string) error {
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		return err
	}
	b.Cleanup(func() { _ = listener.Close() })

	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return nil
}

// connect waits for the server to hang up, and then resets, so that no port is left waiting.
func connect(address string) error {
	conn, err := net.DialTimeout("tcp4", address, 2*time.Second)
	if err != nil {
		return err
	}

	_, _ = conn.Read(make([]byte, 1))
	return errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close())
}
