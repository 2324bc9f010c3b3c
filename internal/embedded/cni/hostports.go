//go:build linux

package cni

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"

	"sigs.k8s.io/knftables"
)

// A portMapping is a container's hostPort, as the runtime passes it on.
type portMapping struct {
	HostPort      int    `json:"hostPort"`
	ContainerPort int    `json:"containerPort"`
	Protocol      string `json:"protocol"`
	HostIP        string `json:"hostIP"`
}

// check refuses a mapping that would not work, or would take the traffic of a server of the node's own.
func (m portMapping) check(node net.IP) error {
	if !slices.Contains([]string{"", "0.0.0.0", node.String()}, m.HostIP) {
		return fmt.Errorf("hostPort %d can be opened only on the node's address, %s; remove hostIP", m.HostPort, node)
	}

	var trial io.Closer
	var err error
	switch address := net.JoinHostPort(node.String(), fmt.Sprint(m.HostPort)); m.Protocol {
	case "tcp":
		trial, err = net.Listen("tcp4", address)
	case "udp":
		trial, err = net.ListenPacket("udp4", address)
	default:
		return fmt.Errorf("hostPort %d must be TCP or UDP", m.HostPort)
	}
	if err != nil {
		return fmt.Errorf("the node itself uses hostPort %d; choose another: %w", m.HostPort, err)
	}
	return trial.Close()
}

// openHostPorts leads ports of the node's address to a pod.
func openHostPorts(sandboxID string, mappings []portMapping, node, pod net.IP) error {
	for _, m := range mappings {
		if err := m.check(node); err != nil {
			return err
		}
	}

	return changeHostPorts(sandboxID, mappings, func(tx *knftables.Transaction) {
		for _, hook := range []knftables.BaseChainHook{knftables.PreroutingHook, knftables.OutputHook} {
			tx.Add(natChain(hook, knftables.DNATPriority))
			for _, m := range mappings {
				rule := fmt.Sprintf("ip daddr %s %s dport %d dnat to %s:%d", node, m.Protocol, m.HostPort, pod, m.ContainerPort)
				tx.Add(&knftables.Rule{Chain: "nat-" + string(hook), Rule: rule})
			}
		}

		// A pod that calls its own hostPort must answer through the node too.
		hairpin := natChain(knftables.PostroutingHook, knftables.SNATPriority)
		tx.Add(hairpin)
		tx.Add(&knftables.Rule{Chain: hairpin.Name, Rule: fmt.Sprintf("ip saddr %[1]s ip daddr %[1]s masquerade", pod)})
	})
}

func natChain(hook knftables.BaseChainHook, priority knftables.BaseChainPriority) *knftables.Chain {
	return &knftables.Chain{Name: "nat-" + string(hook), Type: new(knftables.NATType), Hook: &hook, Priority: &priority}
}

func closeHostPorts(sandboxID string, mappings []portMapping) error {
	return changeHostPorts(sandboxID, mappings, func(tx *knftables.Transaction) { tx.Delete(&knftables.Table{}) })
}

// changeHostPorts works on a table of the pod's own, which only a pod with mappings has.
func changeHostPorts(sandboxID string, mappings []portMapping, change func(*knftables.Transaction)) error {
	if len(mappings) == 0 {
		return nil
	}
	nft, err := knftables.New(knftables.IPv4Family, "hostports-"+sandboxID)
	if err != nil {
		return fmt.Errorf("running nft: %w", err)
	}

	tx := nft.NewTransaction()
	tx.Add(&knftables.Table{})
	change(tx)
	if err := nft.Run(context.Background(), tx); err != nil {
		return fmt.Errorf("writing the rules of the pod's host ports: %w", err)
	}
	return nil
}
