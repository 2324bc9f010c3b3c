package embedded

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/net/http/httpproxy"

	"github.com/slipway-project/slipway/internal/domain/hostproxy"
)

func hostResolverConfig() *dns.ClientConfig {
	config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return &dns.ClientConfig{}
	}
	return config
}

// hostNameServers reads them anew each time, since a laptop changes networks.
func hostNameServers() []netip.Addr {
	var servers []netip.Addr
	for _, server := range hostResolverConfig().Servers {
		if address, err := netip.ParseAddr(server); err == nil {
			servers = append(servers, address)
		}
	}
	if len(servers) == 0 {
		return []netip.Addr{loopbackIP} // As the C library does.
	}
	return servers
}

// nodeEtc returns the files of /etc in which the node differs from the host.
func (c *cluster) nodeEtc() map[string]string {
	resolver := fmt.Sprintf("nameserver %s\n", nodeIP)
	hosts := fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", nodeIP, nodeName)
	if c.HostLoopback {
		hosts += fmt.Sprintf("%s %s\n", hostIP, HostName)
	}
	if !c.Offline {
		if search := hostResolverConfig().Search; len(search) > 0 {
			resolver += "search " + strings.Join(search, " ") + "\n"
		}
		content, _ := os.ReadFile("/etc/hosts")
		hosts += reachableHosts(string(content))
	}
	return map[string]string{"resolv.conf": resolver, "hosts": hosts, "hostname": nodeName + "\n"}
}

// reachableHosts keeps the lines of a hosts file that mean the same in the node.
func reachableHosts(content string) string {
	var kept strings.Builder
	for line := range strings.Lines(content) {
		if fields := strings.Fields(line); len(fields) > 1 {
			if address, err := netip.ParseAddr(fields[0]); err == nil && address.Is4() && address.IsGlobalUnicast() {
				kept.WriteString(strings.TrimSpace(line) + "\n")
			}
		}
	}
	return kept.String()
}

// proxySettings are the host's, as the node must see them.
type proxySettings struct {
	// Variables is empty if the host has no proxy.
	Variables []variable
	// onLoopback holds the proxies on the host's loopback, which the node reaches at proxyIP, by port.
	onLoopback map[uint16]netip.AddrPort
}

type variable struct{ Name, Value string }

func translateProxy(host *httpproxy.Config) proxySettings {
	p := proxySettings{onLoopback: map[uint16]netip.AddrPort{}}
	if host.HTTPProxy == "" && host.HTTPSProxy == "" {
		return p
	}
	direct := []string{"localhost", "127.0.0.1", ".svc", ".cluster.local", "kubernetes.default", nodeName, HostName,
		apiServiceIP.String(), podRange.String(), serviceRange.String()}
	if host.NoProxy != "" {
		direct = append(direct, host.NoProxy)
	}
	for _, v := range []variable{
		{"HTTP_PROXY", p.translateURL(host.HTTPProxy)},
		{"HTTPS_PROXY", p.translateURL(host.HTTPSProxy)},
		{"NO_PROXY", strings.Join(direct, ",")},
	} {
		if v.Value != "" {
			p.Variables = append(p.Variables, v, variable{strings.ToLower(v.Name), v.Value})
		}
	}
	return p
}

func (p proxySettings) translateURL(setting string) string {
	if setting != "" && !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	proxy, err := url.Parse(setting)
	if err != nil {
		return setting
	}
	host := proxy.Hostname()
	if host == "localhost" {
		host = "127.0.0.1"
	}
	defaultPorts := map[string]string{"http": "80", "https": "443"}
	target, err := netip.ParseAddrPort(net.JoinHostPort(host, cmp.Or(proxy.Port(), defaultPorts[proxy.Scheme], "1080")))
	if err != nil || !target.Addr().IsLoopback() {
		return setting
	}
	p.onLoopback[target.Port()] = target
	proxy.Host = net.JoinHostPort(proxyIP.String(), strconv.Itoa(int(target.Port())))
	return proxy.String()
}

func (p proxySettings) environment() []string {
	var env []string
	for _, v := range p.Variables {
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

// forPods leaves out the proxies' logins, which are the host's secrets, and any URL that cannot be read.
func (p proxySettings) forPods() []variable {
	var variables []variable
	for _, v := range p.Variables {
		if !strings.EqualFold(v.Name, "NO_PROXY") {
			v.Value = hostproxy.WithoutLogin(v.Value)
		}
		if v.Value != "" {
			variables = append(variables, v)
		}
	}
	return variables
}
