package netpolicy

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/knftables"
)

// RouterMark is on the router's packets. The node's other processes, such as the kubelet with its probes, may reach every pod.
const RouterMark = 0x1

// The table's sets and maps.
const (
	ingressMap = "ingress-of"
	egressMap  = "egress-of"
	// selfSet lets an isolated pod reach itself through a Service.
	selfSet = "self"
	// heldSet holds the addresses of idle Services, and the kernel adds those that get traffic to wantedSet.
	heldSet   = "held"
	wantedSet = "wanted"
)

// rangesPerRule keeps any one rule far below the size of a transaction.
const rangesPerRule = 200

// addFixed adds all of the table that never changes.
//
// Every packet from the side that opened a connection is checked, so a new policy also ends the
// connections that it forbids. The chains come after kube-proxy's DNAT, and so see pods and not Services.
func addFixed(tx *knftables.Transaction) {
	tx.Add(&knftables.Table{})
	tx.Add(&knftables.Map{Name: ingressMap, Type: "ipv4_addr : verdict"})
	tx.Add(&knftables.Map{Name: egressMap, Type: "ipv4_addr : verdict"})
	tx.Add(&knftables.Set{Name: selfSet, Type: "ipv4_addr . ipv4_addr"})
	tx.Add(&knftables.Set{Name: heldSet, Type: "ipv4_addr"})
	tx.Add(&knftables.Set{Name: wantedSet, Type: "ipv4_addr", Flags: []knftables.SetFlag{knftables.DynamicFlag, knftables.TimeoutFlag}, Timeout: new(3 * pollPeriod)})

	const (
		replies = "ct direction reply accept"
		related = "ct state related accept"
		egress  = "ip saddr vmap @" + egressMap
		ingress = "ip daddr vmap @" + ingressMap
		// A Service's own address is left only if it has no pod. kube-proxy would refuse the packet; dropped, it is sent again.
		hold = "ip daddr @" + heldSet + " update @" + wantedSet + " { ip daddr } drop"
	)
	addChain(tx, &knftables.Chain{Name: "deny"}, "ct state established ip protocol tcp reject with tcp reset", "drop")
	addChain(tx, hooked(knftables.ForwardHook), replies, related, hold, "ip saddr . ip daddr @"+selfSet+" accept", egress, ingress)
	addChain(tx, hooked(knftables.InputHook), replies, related, egress)
	addChain(tx, hooked(knftables.OutputHook), hold, fmt.Sprintf("meta mark & %#x == 0 accept", RouterMark), ingress)
}

// hooked returns a base chain that comes just before kube-proxy's filters.
func hooked(hook knftables.BaseChainHook) *knftables.Chain {
	return &knftables.Chain{Name: "filter-" + string(hook), Type: new(knftables.FilterType), Hook: &hook, Priority: new(knftables.FilterPriority + "-10")}
}

func addChain(tx *knftables.Transaction, chain *knftables.Chain, rules ...string) {
	tx.Add(chain)
	for _, rule := range rules {
		tx.Add(&knftables.Rule{Chain: chain.Name, Rule: rule})
	}
}

// element is one of a set or a map.
type element struct{ of, key string }

// contents is all of the table that changes.
type contents struct {
	// chains are named for a hash of their rules, so none is ever edited.
	chains map[string][]string
	// elements holds a map's verdict, or "" for a set.
	elements map[element]string
}

func render(ruleset Ruleset, held []netip.Addr) contents {
	c := contents{chains: map[string][]string{}, elements: map[element]string{}}
	for pod, rules := range ruleset.Ingress {
		c.isolate(pod, ingressMap, renderRules("saddr", rules))
	}
	for pod, rules := range ruleset.Egress {
		c.isolate(pod, egressMap, renderRules("daddr", rules))
	}

	for _, service := range held {
		c.elements[element{heldSet, service.String()}] = ""
	}
	return c
}

func (c contents) isolate(pod netip.Addr, direction string, rules []string) {
	sum := sha256.Sum256([]byte(strings.Join(rules, "\n")))
	name := fmt.Sprintf("allow-%x", sum[:16])

	c.chains[name] = rules
	c.elements[element{direction, pod.String()}] = "jump " + name
	c.elements[element{selfSet, pod.String() + " . " + pod.String()}] = ""
}

// renderRules needs no set that pairs ranges of addresses with ranges of ports, which some kernels lack.
func renderRules(peerField string, rules []Rule) (lines []string) {
	for _, rule := range rules {
		for peers := range slices.Chunk(rule.Peers, rangesPerRule) {
			match := ""
			if peers[0] != everyAddress {
				match = "ip " + peerField + " " + renderSet(peers, formatAddress) + " "
			}

			if rule.Protocol == "" {
				lines = append(lines, match+"return")
			}
			for ports := range slices.Chunk(rule.Ports, rangesPerRule) {
				lines = append(lines, match+strings.ToLower(string(rule.Protocol))+" dport "+renderSet(ports, formatPort)+" return")
			}
		}
	}
	return append(lines, "goto deny")
}

func renderSet(ranges []Range, format func(uint32) string) string {
	items := make([]string, len(ranges))
	for i, r := range ranges {
		items[i] = format(r.First)
		if r.Last != r.First {
			items[i] += "-" + format(r.Last)
		}
	}

	if len(items) == 1 {
		return items[0]
	}
	return "{ " + strings.Join(items, ", ") + " }"
}

func formatPort(n uint32) string { return strconv.Itoa(int(n)) }

func formatAddress(n uint32) string {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, n))).String()
}
