//go:build linux

package network

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/containernetworking/plugins/pkg/ns"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/test/testcluster"
)

// livePod is a running pod, in whose network the test opens its own sockets.
type livePod struct{ network, service string }

func (p livePod) do(f func() error) error {
	return ns.WithNetNSPath(p.network, func(ns.NetNS) error { return f() })
}

// listen answers on the ports of allFlows.
func (p livePod) listen(t *testing.T) {
	must(t, p.do(func() error {
		for _, address := range []string{":8000", ":8002"} {
			listener, err := net.Listen("tcp4", address)
			if err != nil {
				return err
			}
			t.Cleanup(func() { _ = listener.Close() })
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					go func() {
						_, _ = io.Copy(conn, conn)
						_ = conn.Close()
					}()
				}
			}()
		}

		packets, err := net.ListenPacket("udp4", ":8000")
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = packets.Close() })
		go func() {
			buffer := make([]byte, 1)
			for _, from, err := packets.ReadFrom(buffer); err == nil; _, from, err = packets.ReadFrom(buffer) {
				_, _ = packets.WriteTo(buffer, from)
			}
		}()
		return nil
	}))
}

func (p livePod) dial(protocol corev1.Protocol, host string, port int32) (conn net.Conn, err error) {
	err = p.do(func() error {
		conn, err = net.DialTimeout(strings.ToLower(string(protocol)), net.JoinHostPort(host, fmt.Sprint(port)), time.Second)
		return err
	})
	return conn, err
}

func echoes(conn net.Conn) bool {
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte{1})
	_, err := conn.Read(make([]byte, 1))
	return err == nil
}

func (p livePod) reaches(protocol corev1.Protocol, host string, port int32) bool {
	conn, err := p.dial(protocol, host, port)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	return echoes(conn)
}

// startPods runs the pods, each behind a Service, and fills in their addresses.
func startPods(t *testing.T, pods []pod) map[netip.Addr]livePod {
	c := cluster(t)
	name := func(i int) string { return fmt.Sprint("p", i) }
	for i, p := range pods {
		label := fmt.Appendf(nil, `{"metadata": {"labels": {"team": %q}}}`, p.NamespaceLabels["team"])
		must(t, c.Client.Patch(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}}, client.RawPatch(client.Merge.Type(), label)))

		object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name(i), Labels: p.Labels}, Spec: corev1.PodSpec{
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name: "main", Image: c.Busybox(t), Command: []string{"sleep", "1h"}, Ports: p.Ports, Env: []corev1.EnvVar{{Name: "MARK", Value: p.Namespace + name(i)}},
			}},
		}}
		testcluster.Eventually(t, func() error { return client.IgnoreAlreadyExists(c.Client.Create(t.Context(), object)) })
	}

	live := map[netip.Addr]livePod{}
	for i, p := range pods {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name(i)}, Spec: corev1.ServiceSpec{
			Selector: p.Labels, Ports: []corev1.ServicePort{{Name: "a", Port: 8000}, {Name: "b", Port: 8002}, {Name: "c", Port: 8000, Protocol: udp}},
		}}
		must(t, c.Client.Create(t.Context(), service))
		testcluster.Eventually(t, func() (err error) {
			var running corev1.Pod
			if err = c.Client.Get(t.Context(), client.ObjectKeyFromObject(service), &running); err == nil {
				pods[i].Address, err = netip.ParseAddr(running.Status.PodIP)
			}
			return err
		})

		live[pods[i].Address] = livePod{testcluster.PodNetwork(t, "MARK="+p.Namespace+name(i)), service.Spec.ClusterIP}
		live[pods[i].Address].listen(t)
	}
	return live
}

func TestTheKernelAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	namespaces := [2]string{c.Namespace(t), c.Namespace(t)}
	pods := fourPods(namespaces)
	live := startPods(t, pods)

	enforce := func(policies []*policy) {
		for _, namespace := range namespaces {
			must(t, c.Client.DeleteAllOf(t.Context(), &policy{}, client.InNamespace(namespace)))
		}
		for _, p := range policies {
			must(t, c.Client.Create(t.Context(), p.DeepCopy()))
		}
		testcluster.Eventually(t, func() error { return disagreements(policies, pods, live) })
	}
	for seed := range uint64(8) {
		t.Log("seed", seed)
		enforce(seededPolicies(seed, pods))
	}

	enforce(nil)
	var open net.Conn
	testcluster.Eventually(t, func() (err error) {
		open, err = live[pods[0].Address].dial(tcp, pods[1].Address.String(), 8000)
		return err
	})
	defer func() { _ = open.Close() }()
	enforce([]*policy{{ObjectMeta: metav1.ObjectMeta{Namespace: namespaces[0], Name: "closed"}, Spec: networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{"Ingress"}}}})
	if echoes(open) {
		t.Error("a connection outlives the policy that forbids it")
	}
	testcluster.Eventually(t, func() error {
		if self := live[pods[0].Address]; !self.reaches(tcp, self.service, 8000) {
			return errors.New("an isolated pod does not reach itself through its Service")
		}
		return nil
	})
}

// disagreements tries every flow at once, both straight and through the pod's Service.
func disagreements(policies []*policy, pods []pod, live map[netip.Addr]livePod) error {
	flows := allFlows(pods)
	errs := make([]error, 2*len(flows))
	var tries sync.WaitGroup
	for i, f := range flows {
		for j, host := range []string{f.to.Address.String(), live[f.to.Address].service} {
			tries.Go(func() {
				if want := allowed(policies, f); live[f.from.Address].reaches(f.protocol, host, f.port) != want {
					errs[2*i+j] = fmt.Errorf("%s at %s: the model says %v", f, host, want)
				}
			})
		}
	}
	tries.Wait()
	return errors.Join(errs...)
}
