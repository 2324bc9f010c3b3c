// Package netpolicy enforces NetworkPolicies on the embedded node, with nftables.
//
// Compile, a pure function, turns the policies into rules for each pod that they isolate. The
// Enforcer keeps the kernel in step with its result, and also holds connections to idle Services.
package netpolicy

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Pod is what a policy can see of one.
type Pod struct {
	Namespace               string
	NamespaceLabels, Labels labels.Set
	Address                 netip.Addr
	Ports                   []corev1.ContainerPort
}

// Cluster is what policies are compiled against.
type Cluster struct {
	Policies []*networkingv1.NetworkPolicy
	Pods     []Pod
	// NodeClients and NodeServers are processes of the node that are pods on other clusters, and that policies
	// select as such. A server's ContainerPort is the one that policies name, and its HostPort the real one.
	NodeClients, NodeServers []Pod
}

// Rule allows traffic with some peers: the sources of ingress, or the destinations of egress.
type Rule struct {
	Peers []Range
	// Protocol is empty for all traffic, and Ports is then empty too.
	Protocol corev1.Protocol
	Ports    []Range
}

// Ruleset holds, by its address, all that is allowed for each pod that is isolated in a direction.
type Ruleset struct{ Ingress, Egress map[netip.Addr][]Rule }

// Compile merges all that a pod's policies allow into few rules, so that a packet's cost does not grow with their number.
func Compile(c Cluster) Ruleset {
	return Ruleset{Ingress: c.compile(networkingv1.PolicyTypeIngress, c.ingress), Egress: c.compile(networkingv1.PolicyTypeEgress, c.egress)}
}

func (c Cluster) compile(direction networkingv1.PolicyType, allow func(grants, *networkingv1.NetworkPolicy, Pod)) map[netip.Addr][]Rule {
	policies := map[string][]*networkingv1.NetworkPolicy{}
	for _, policy := range c.Policies {
		if slices.Contains(policy.Spec.PolicyTypes, direction) {
			policies[policy.Namespace] = append(policies[policy.Namespace], policy)
		}
	}

	// Replicas have the same policies and ports, and so the same rules.
	isolated, known := map[netip.Addr][]Rule{}, map[string][]Rule{}
	for _, pod := range c.Pods {
		var selecting []int
		for i, policy := range policies[pod.Namespace] {
			if selector(&policy.Spec.PodSelector).Matches(pod.Labels) {
				selecting = append(selecting, i)
			}
		}
		if len(selecting) == 0 {
			continue
		}

		key := fmt.Sprint(pod.Namespace, selecting, pod.Ports)
		if _, found := known[key]; !found {
			allowed := grants{}
			for _, i := range selecting {
				allow(allowed, policies[pod.Namespace][i], pod)
			}
			known[key] = allowed.rules()
		}
		isolated[pod.Address] = known[key]
	}
	return isolated
}

// selector matches nothing if it cannot be read, which the API rules out.
func selector(s *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func (c Cluster) ingress(allowed grants, policy *networkingv1.NetworkPolicy, pod Pod) {
	for _, rule := range policy.Spec.Ingress {
		from := readPeers(policy.Namespace, rule.From)
		sources := from.addresses(slices.Concat(c.Pods, c.NodeClients))
		for _, port := range portsOf(rule.Ports, pod) {
			allowed.add(port, sources...)
		}
	}
}

func (c Cluster) egress(allowed grants, policy *networkingv1.NetworkPolicy, _ Pod) {
	for _, rule := range policy.Spec.Egress {
		to := readPeers(policy.Namespace, rule.To)
		destinations := to.addresses(c.Pods)
		for _, port := range portsOf(rule.Ports, Pod{}) {
			allowed.add(port, destinations...)
		}

		// A port's name means something else in each pod.
		named := slices.DeleteFunc(slices.Clone(rule.Ports), func(p networkingv1.NetworkPolicyPort) bool { return p.Port == nil || p.Port.Type == intstr.Int })
		for _, pod := range c.Pods {
			if len(named) > 0 && to.include(pod) {
				for _, port := range portsOf(named, pod) {
					allowed.add(port, single(Number(pod.Address)))
				}
			}
		}

		for _, server := range c.NodeServers {
			if to.include(server) {
				allowServer(allowed, server, portsOf(rule.Ports, server))
			}
		}
	}
}

// allowServer opens a server's own ports, and none of the others at the node's address.
func allowServer(allowed grants, server Pod, ports []portRange) {
	for _, own := range server.Ports {
		if slices.ContainsFunc(ports, func(p portRange) bool {
			return p.protocol == "" || p.protocol == own.Protocol && p.Contains(uint32(own.ContainerPort))
		}) {
			allowed.add(portRange{own.Protocol, single(uint32(own.HostPort))}, single(Number(server.Address)))
		}
	}
}

// peers is the list of from or to of one rule.
type peers struct {
	blocks    []Range
	selectors []func(Pod) bool
}

func readPeers(namespace string, list []networkingv1.NetworkPolicyPeer) (p peers) {
	if len(list) == 0 {
		return peers{blocks: []Range{everyAddress}}
	}

	for _, peer := range list {
		if peer.IPBlock != nil {
			p.blocks = append(p.blocks, blockRanges(peer.IPBlock)...)
			continue
		}

		pods, namespaces := selector(cmp.Or(peer.PodSelector, &metav1.LabelSelector{})), selector(peer.NamespaceSelector)
		p.selectors = append(p.selectors, func(pod Pod) bool {
			if peer.NamespaceSelector == nil {
				return peer.PodSelector != nil && pod.Namespace == namespace && pods.Matches(pod.Labels)
			}
			return namespaces.Matches(pod.NamespaceLabels) && pods.Matches(pod.Labels)
		})
	}
	return p
}

func (p peers) include(pod Pod) bool {
	return slices.ContainsFunc(p.selectors, func(selects func(Pod) bool) bool { return selects(pod) }) ||
		slices.ContainsFunc(p.blocks, func(block Range) bool { return block.Contains(Number(pod.Address)) })
}

func (p peers) addresses(pods []Pod) []Range {
	ranges := slices.Clone(p.blocks)
	for _, pod := range pods {
		if p.include(pod) {
			ranges = append(ranges, single(Number(pod.Address)))
		}
	}
	return merge(ranges)
}

// portRange is all traffic if it has no protocol.
type portRange struct {
	protocol corev1.Protocol
	Range
}

// portsOf looks for named ports in the pod that is connected to.
func portsOf(list []networkingv1.NetworkPolicyPort, destination Pod) (ports []portRange) {
	if len(list) == 0 {
		return []portRange{{}}
	}

	for _, p := range list {
		protocol := ptr.Deref(p.Protocol, corev1.ProtocolTCP)
		switch {
		case p.Port == nil:
			ports = append(ports, portRange{protocol, everyPort})
		case p.Port.Type == intstr.Int:
			ports = append(ports, portRange{protocol, Range{uint32(p.Port.IntVal), uint32(ptr.Deref(p.EndPort, p.Port.IntVal))}})
		default:
			for _, own := range destination.Ports {
				if own.Name == p.Port.StrVal && own.Protocol == protocol {
					ports = append(ports, portRange{protocol, single(uint32(own.ContainerPort))})
				}
			}
		}
	}
	return ports
}

// grants holds the peers that are allowed on each range of ports.
type grants map[portRange][]Range

func (g grants) add(ports portRange, peers ...Range) {
	if len(peers) > 0 {
		g[ports] = append(g[ports], peers...)
	}
}

// rules has one rule for all ports that have the same peers. The same grants give the same order.
func (g grants) rules() []Rule {
	byPeers := map[string]Rule{}
	for ports, peers := range g {
		peers = merge(peers)
		key := fmt.Sprint(ports.protocol, peers)
		rule := Rule{Peers: peers, Protocol: ports.protocol}
		if ports.protocol != "" {
			rule.Ports = append(byPeers[key].Ports, ports.Range)
		}
		byPeers[key] = rule
	}

	var rules []Rule
	for _, key := range slices.Sorted(maps.Keys(byPeers)) {
		rule := byPeers[key]
		rule.Ports = merge(rule.Ports)
		rules = append(rules, rule)
	}
	return rules
}
