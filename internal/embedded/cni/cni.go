//go:build linux

// Package cni is the embedded node's network plugin. Each pod gets a veth pair
// and a route. With no bridge, all traffic passes the node's connection
// tracking, so Services work without the host-wide br_netfilter.
package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"
	"github.com/containernetworking/plugins/pkg/ip"
	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/containernetworking/plugins/plugins/ipam/host-local/backend/allocator"
	"github.com/containernetworking/plugins/plugins/ipam/host-local/backend/disk"
	"github.com/vishvananda/netlink"

	"github.com/slipway-project/slipway/internal/embedded/netpolicy/sandbox"
)

const (
	mtu = 1500
	// leaseDir is in memory, so addresses are forgotten with the pods that held them.
	leaseDir = "/run/slipway/cni"
)

type config struct {
	types.PluginConf
	// Subnet holds the pods. Its first address is the node's.
	Subnet        types.IPNet `json:"subnet"`
	RuntimeConfig struct {
		PortMappings []portMapping `json:"portMappings"`
	} `json:"runtimeConfig"`
}

// Main serves one call from the container runtime.
func Main() {
	skel.PluginMainFuncs(skel.CNIFuncs{Add: withLeases(add), Del: withLeases(del)}, version.PluginSupports("1.0.0"), "Slipway's pod network")
}

func withLeases(f func(*skel.CmdArgs, *config, *allocator.IPAllocator) error) func(*skel.CmdArgs) error {
	return func(args *skel.CmdArgs) error {
		var conf config
		if err := json.Unmarshal(args.StdinData, &conf); err != nil {
			return err
		}
		ranges := allocator.RangeSet{{Subnet: conf.Subnet}}
		if err := ranges.Canonicalize(); err != nil {
			return err
		}
		store, err := disk.New(conf.Name, leaseDir)
		if err != nil {
			return err
		}
		return errors.Join(f(args, &conf, allocator.NewIPAllocator(&ranges, store, 0)), store.Close())
	}
}

// add connects a pod. If it fails, the runtime calls del.
func add(args *skel.CmdArgs, conf *config, leases *allocator.IPAllocator) error {
	lease, err := leases.Get(args.ContainerID, args.IfName, nil)
	if err != nil {
		return err
	}
	// The link comes second, so that the pod is never open before its rules are in place.
	if err := sandbox.Attach(args.ContainerID, lease.Address.IP, args.Args); err != nil {
		return err
	}

	var outside, inside net.Interface
	err = ns.WithNetNSPath(args.Netns, func(node ns.NetNS) error {
		if outside, inside, err = ip.SetupVeth(args.IfName, mtu, "", node); err != nil {
			return err
		}
		if err := connect(inside.Index, lease.Address.IP, lease.Gateway); err != nil {
			return err
		}
		return netlink.RouteAdd(&netlink.Route{LinkIndex: inside.Index, Gw: lease.Gateway})
	})
	if err != nil {
		return fmt.Errorf("setting up the pod's link: %w", err)
	}
	if err := connect(outside.Index, lease.Gateway, lease.Address.IP); err != nil {
		return fmt.Errorf("routing to the pod: %w", err)
	}
	if err := openHostPorts(args.ContainerID, conf.RuntimeConfig.PortMappings, lease.Gateway, lease.Address.IP); err != nil {
		return err
	}

	lease.Interface = new(1)
	return types.PrintResult(&current.Result{
		CNIVersion: current.ImplementedSpecVersion,
		Interfaces: []*current.Interface{
			{Name: outside.Name, Mac: outside.HardwareAddr.String()},
			{Name: inside.Name, Mac: inside.HardwareAddr.String(), Sandbox: args.Netns},
		},
		IPs: []*current.IPConfig{lease},
	}, conf.CNIVersion)
}

// connect gives one end of a veth pair its address, and a route to the other end.
func connect(index int, local, peer net.IP) error {
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return err
	}
	if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: netlink.NewIPNet(local)}); err != nil {
		return err
	}
	return netlink.RouteReplace(&netlink.Route{LinkIndex: index, Dst: netlink.NewIPNet(peer), Scope: netlink.SCOPE_LINK})
}

func del(args *skel.CmdArgs, conf *config, leases *allocator.IPAllocator) error {
	if err := closeHostPorts(args.ContainerID, conf.RuntimeConfig.PortMappings); err != nil {
		return err
	}

	if args.Netns != "" {
		err := ns.WithNetNSPath(args.Netns, func(ns.NetNS) error { return ip.DelLinkByName(args.IfName) })
		// After a restart of the cluster the namespace is gone, and the link with it.
		_, gone := errors.AsType[ns.NSPathNotExistErr](err)
		if err != nil && !gone && !errors.Is(err, ip.ErrLinkNotFound) {
			return err
		}
	}

	sandbox.Detach(args.ContainerID)
	return leases.Release(args.ContainerID, args.IfName)
}
