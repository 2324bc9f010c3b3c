//go:build linux

package network

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/embedded/netpolicy"
)

type (
	pod    = netpolicy.Pod
	policy = networkingv1.NetworkPolicy
	peer   = networkingv1.NetworkPolicyPeer
)

const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP

// flow is one attempt to connect.
type flow struct {
	from, to pod
	protocol corev1.Protocol
	port     int32
}

func (f flow) String() string {
	return fmt.Sprintf("%s to %s:%d/%s", f.from.Address, f.to.Address, f.port, f.protocol)
}

func allFlows(pods []pod) (flows []flow) {
	for _, from := range pods {
		for _, to := range pods {
			if from.Address != to.Address {
				flows = append(flows, flow{from, to, tcp, 8000}, flow{from, to, tcp, 8002}, flow{from, to, udp, 8000})
			}
		}
	}
	return flows
}

// allowed is the model: the API's documentation, read for one flow at a time.
func allowed(policies []*policy, f flow) bool {
	var outIsolated, out, inIsolated, in bool
	for _, p := range policies {
		applies := func(to pod, direction networkingv1.PolicyType) bool {
			return p.Namespace == to.Namespace && slices.Contains(p.Spec.PolicyTypes, direction) && matches(&p.Spec.PodSelector, to.Labels)
		}

		if applies(f.from, networkingv1.PolicyTypeEgress) {
			outIsolated = true
			for _, rule := range p.Spec.Egress {
				out = out || amongPeers(p, rule.To, f.to) && amongPorts(rule.Ports, f)
			}
		}
		if applies(f.to, networkingv1.PolicyTypeIngress) {
			inIsolated = true
			for _, rule := range p.Spec.Ingress {
				in = in || amongPeers(p, rule.From, f.from) && amongPorts(rule.Ports, f)
			}
		}
	}
	return (out || !outIsolated) && (in || !inIsolated)
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, _ := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || parsed.Matches(set)
}

func amongPeers(p *policy, peers []peer, other pod) bool {
	holds := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(other.Address) }
	return len(peers) == 0 || slices.ContainsFunc(peers, func(candidate peer) bool {
		switch {
		case candidate.IPBlock != nil:
			return holds(candidate.IPBlock.CIDR) && !slices.ContainsFunc(candidate.IPBlock.Except, holds)
		case candidate.NamespaceSelector == nil && other.Namespace != p.Namespace:
			return false
		}
		return matches(candidate.NamespaceSelector, other.NamespaceLabels) && matches(candidate.PodSelector, other.Labels)
	})
}

func amongPorts(ports []networkingv1.NetworkPolicyPort, f flow) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
		switch {
		case *p.Protocol != f.protocol:
			return false
		case p.Port == nil:
			return true
		case p.Port.Type == intstr.String:
			return slices.Contains(f.to.Ports, corev1.ContainerPort{Name: p.Port.StrVal, Protocol: f.protocol, ContainerPort: f.port})
		case p.EndPort != nil:
			return p.Port.IntVal <= f.port && f.port <= *p.EndPort
		}
		return p.Port.IntVal == f.port
	})
}

// fourPods has two in each namespace. The port "web" is not the same in all.
func fourPods(namespaces [2]string) (pods []pod) {
	for i := range 4 {
		pods = append(pods, pod{
			Namespace: namespaces[i/2], NamespaceLabels: labels.Set{"team": fmt.Sprint("t", i/2)}, Labels: labels.Set{"app": fmt.Sprint("a", i%2)},
			Address: netip.MustParseAddr(fmt.Sprint("192.0.2.", 3*i)), Ports: []corev1.ContainerPort{{Name: "web", Protocol: tcp, ContainerPort: int32(8000 + 2*(i%2))}},
		})
	}
	return pods
}

// generator makes policies from a seed.
type generator struct {
	*rand.Rand
	pods []pod
}

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func upTo[T any](g generator, n int, one func() T) (list []T) {
	for range g.IntN(n + 1) {
		list = append(list, one())
	}
	return list
}

func seededPolicies(seed uint64, pods []pod) (policies []*policy) {
	g := generator{rand.New(rand.NewPCG(seed, 0)), pods}
	for i := range 1 + g.IntN(4) {
		policies = append(policies, &policy{
			ObjectMeta: metav1.ObjectMeta{Namespace: oneOf(g, pods...).Namespace, Name: fmt.Sprint("seeded-", i)},
			Spec: networkingv1.NetworkPolicySpec{
				PodSelector: *g.selector("app", "a"),
				PolicyTypes: oneOf(g, []networkingv1.PolicyType{"Ingress"}, []networkingv1.PolicyType{"Egress"}, []networkingv1.PolicyType{"Ingress", "Egress"}),
				Ingress: upTo(g, 3, func() networkingv1.NetworkPolicyIngressRule {
					return networkingv1.NetworkPolicyIngressRule{From: upTo(g, 2, g.peer), Ports: upTo(g, 2, g.port)}
				}),
				Egress: upTo(g, 3, func() networkingv1.NetworkPolicyEgressRule {
					return networkingv1.NetworkPolicyEgressRule{To: upTo(g, 2, g.peer), Ports: upTo(g, 2, g.port)}
				}),
			},
		})
	}
	return policies
}

func (g generator) selector(key, prefix string) *metav1.LabelSelector {
	value := fmt.Sprint(prefix, g.IntN(2))
	return oneOf(g, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: labels.Set{key: value}},
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}}}})
}

func (g generator) peer() peer {
	around := func(bits ...int) string {
		return netip.PrefixFrom(oneOf(g, g.pods...).Address, oneOf(g, bits...)).Masked().String()
	}
	return oneOf(g,
		peer{PodSelector: g.selector("app", "a")},
		peer{NamespaceSelector: g.selector("team", "t")},
		peer{PodSelector: g.selector("app", "a"), NamespaceSelector: g.selector("team", "t")},
		peer{IPBlock: &networkingv1.IPBlock{CIDR: oneOf(g, around(30, 32), "2001:db8::/32")}},
		peer{IPBlock: &networkingv1.IPBlock{CIDR: around(0, 16), Except: upTo(g, 3, func() string { return around(30, 32) })}},
	)
}

func (g generator) port() networkingv1.NetworkPolicyPort {
	type port = networkingv1.NetworkPolicyPort
	protocol, number := new(oneOf(g, tcp, tcp, udp)), 7999+g.Int32N(4)
	return oneOf(g,
		port{Protocol: protocol},
		port{Protocol: protocol, Port: new(intstr.FromString("web"))},
		port{Protocol: protocol, Port: new(intstr.FromInt32(number))},
		port{Protocol: protocol, Port: new(intstr.FromInt32(number)), EndPort: new(number + g.Int32N(3))},
	)
}

func TestCompiledRulesAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	pods := fourPods([2]string{"first", "second"})
	verdicts := map[bool]int{}
	for seed := range uint64(2000) {
		policies := seededPolicies(seed, pods)
		ruleset := netpolicy.Compile(netpolicy.Cluster{Policies: policies, Pods: pods})
		for _, f := range allFlows(pods) {
			want := allowed(policies, f)
			verdicts[want]++
			if got := passes(ruleset.Egress, f.from, f.to, f) && passes(ruleset.Ingress, f.to, f.from, f); got != want {
				text, _ := yaml.Marshal(policies)
				t.Fatalf("seed %d, %s: got %v, want %v under\n%s", seed, f, got, want, text)
			}
		}
	}

	if min(verdicts[true], verdicts[false]) < 10_000 {
		t.Errorf("the seeds are one-sided: %v", verdicts)
	}
}

func passes(isolated map[netip.Addr][]netpolicy.Rule, own, other pod, f flow) bool {
	within := func(ranges []netpolicy.Range, n uint32) bool {
		return slices.ContainsFunc(ranges, func(r netpolicy.Range) bool { return r.Contains(n) })
	}
	rules, found := isolated[own.Address]
	return !found || slices.ContainsFunc(rules, func(r netpolicy.Rule) bool {
		return within(r.Peers, netpolicy.Number(other.Address)) && (r.Protocol == "" || r.Protocol == f.protocol && within(r.Ports, uint32(f.port)))
	})
}
