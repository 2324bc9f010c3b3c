//go:build linux

package main

import (
	"errors"
	"os"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"

	_ "github.com/coredns/coredns/plugin/bind"
	_ "github.com/coredns/coredns/plugin/cache"
	_ "github.com/coredns/coredns/plugin/errors"
	_ "github.com/coredns/coredns/plugin/forward"
	_ "github.com/coredns/coredns/plugin/hosts"
	_ "github.com/coredns/coredns/plugin/kubernetes"
	_ "github.com/coredns/coredns/plugin/ready"
	_ "github.com/coredns/coredns/plugin/template"
)

// runCoreDNS serves the Corefile named by its one argument. It goes past
// CoreDNS's own main package, whose global flags would show up in every other
// program of the engine.
func runCoreDNS() {
	if len(os.Args) != 2 {
		exitOn(errors.New("give the Corefile as the only argument"))
	}
	contents, err := os.ReadFile(os.Args[1])
	exitOn(err)
	registerRouteHosts()
	exitOn(dnsserver.Register())
	caddy.Quiet = true
	caddy.TrapSignals()
	instance, err := caddy.Start(caddy.CaddyfileInput{Contents: contents, Filepath: os.Args[1], ServerTypeName: "dns"})
	exitOn(err)
	instance.Wait()
}
