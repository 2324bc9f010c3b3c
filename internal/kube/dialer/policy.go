package dialer

import (
	"context"
	"embed"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ConfigMapName is the ConfigMap, in the platform's namespace, that changes the policy. Its key
// "deny" adds to the deny list, and its key "allow" makes exceptions. Each holds words: addresses,
// CIDR ranges, host names, and "loopback", "link-local" and "node".
const ConfigMapName = "tenant-egress"

// Manifests holds the rights that ForCluster needs.
//
//go:embed manifests
var Manifests embed.FS

const (
	defaultDeny = "loopback link-local node host.slipway.internal"
	// maxAge is how long a change of the policy takes to apply to new connections.
	maxAge = 2 * time.Second
)

var namedRanges = map[string][]string{
	// Connecting to an unspecified address reaches loopback.
	"loopback": {"127.0.0.0/8", "::1/128", "0.0.0.0/8", "::/128"},
	// The last is where one cloud keeps its metadata service under IPv6.
	"link-local": {"169.254.0.0/16", "fe80::/10", "fd00:ec2::254/128"},
}

// ForCluster returns a Dialer under the cluster's policy. It reaches no project's pods or Services;
// see For. live needs the rights in Manifests, and the ConfigMap is in namespace.
func ForCluster(live client.Reader, namespace string) *Dialer {
	policy := &clusterPolicy{live: live, namespace: namespace, resolve: net.DefaultResolver.LookupNetIP, known: map[string][]netip.Addr{}}

	d := New(policy.get)
	d.cluster = live
	return d
}

type clusterPolicy struct {
	live      client.Reader
	namespace string
	resolve   func(ctx context.Context, network, host string) ([]netip.Addr, error)

	mu     sync.Mutex
	policy Policy
	readAt time.Time
	known  map[string][]netip.Addr
}

func (c *clusterPolicy) get(ctx context.Context) (Policy, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) > maxAge {
		// A caller that gives up must not leave a policy with names missing.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
		defer cancel()
		policy, err := c.read(ctx)
		if err != nil {
			return Policy{}, fmt.Errorf("reading the policy in the ConfigMap %s/%s: %w", c.namespace, ConfigMapName, err)
		}
		c.policy, c.readAt = policy, time.Now()
	}
	return c.policy, nil
}

func (c *clusterPolicy) read(ctx context.Context) (policy Policy, err error) {
	var config corev1.ConfigMap
	if err := c.live.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: ConfigMapName}, &config); client.IgnoreNotFound(err) != nil {
		return policy, err
	}
	for key := range config.Data {
		if key != "allow" && key != "deny" {
			return policy, fmt.Errorf("its key %q is neither allow nor deny", key)
		}
	}
	if policy.Deny, err = c.expand(ctx, defaultDeny+" "+config.Data["deny"]); err != nil {
		return policy, err
	}
	policy.Allow, err = c.expand(ctx, config.Data["allow"])
	return policy, err
}

func (c *clusterPolicy) expand(ctx context.Context, words string) ([]netip.Prefix, error) {
	var all []netip.Prefix
	for word := range strings.FieldsSeq(strings.ReplaceAll(words, ",", " ")) {
		if ranges, ok := namedRanges[word]; ok {
			for _, text := range ranges {
				all = append(all, netip.MustParsePrefix(text))
			}
		} else if prefix, err := netip.ParsePrefix(word); err == nil {
			all = append(all, prefix)
		} else {
			addrs, err := c.addresses(ctx, word)
			if err != nil {
				return nil, err
			}
			for _, addr := range addrs {
				all = append(all, netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
			}
		}
	}
	return all, nil
}

func (c *clusterPolicy) addresses(ctx context.Context, word string) ([]netip.Addr, error) {
	if word == "node" {
		return c.nodeAddresses(ctx)
	}
	if addr, err := netip.ParseAddr(word); err == nil {
		return []netip.Addr{addr}, nil
	}
	if len(validation.IsDNS1123Subdomain(word)) > 0 {
		return nil, fmt.Errorf("%q is not an address, a CIDR range or a host name", word)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	// A name that has never resolved stands for nothing. One that has keeps its addresses while DNS is away.
	if addrs, err := c.resolve(ctx, "ip", word); err == nil {
		c.known[word] = addrs
	}
	return c.known[word], nil
}

// nodeAddresses returns those of every node, and of the machine or pod that this process runs on.
func (c *clusterPolicy) nodeAddresses(ctx context.Context) ([]netip.Addr, error) {
	var nodes corev1.NodeList
	if err := c.live.List(ctx, &nodes); err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	for _, node := range nodes.Items {
		for _, address := range node.Status.Addresses {
			if addr, err := netip.ParseAddr(address.Address); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	own, err := net.InterfaceAddrs()
	for _, address := range own {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addrs = append(addrs, prefix.Addr())
		}
	}
	return addrs, err
}
