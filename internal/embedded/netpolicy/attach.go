package netpolicy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-project/slipway/internal/embedded/netpolicy/sandbox"
)

// preventSpoofing leaves a pod only its own IPv4 address, by which the rules know it.
// These settings belong to the network namespace of the calling thread.
func preventSpoofing() error {
	for _, setting := range []string{"ipv4/conf/all/rp_filter", "ipv4/conf/default/rp_filter", "ipv6/conf/default/disable_ipv6"} {
		err := os.WriteFile("/proc/sys/net/"+setting, []byte("1"), 0)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // A kernel may have no IPv6.
			return err
		}
	}
	return nil
}

// listen answers the CNI plugin until ctx ends.
func (e *Enforcer) listen(ctx context.Context) error {
	var listener *net.UnixListener
	err := e.node.Do(func() (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: sandbox.Socket})
		return err
	})
	if err != nil {
		return fmt.Errorf("opening the socket for the CNI plugin: %w", err)
	}
	listener.SetUnlinkOnClose(false) // Its path would be looked up on the host.
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go e.answer(ctx, conn)
		}
	}, 100*time.Millisecond)
	return nil
}

func (e *Enforcer) answer(ctx context.Context, conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var request sandbox.Request
	if json.NewDecoder(conn).Decode(&request) != nil {
		return
	}

	var reply sandbox.Reply
	if !request.Address.IsValid() {
		e.detach(request.ID)
	} else if err := e.attach(ctx, request); err != nil {
		reply.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(reply)
}

// attach returns once every policy that existed before the pod is in force for it, and for its peers.
func (e *Enforcer) attach(ctx context.Context, request sandbox.Request) error {
	a := &attachment{sandbox: request.ID}
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, sandbox.Timeout/2, true, func(ctx context.Context) (bool, error) {
		if found, err := e.findPod(ctx, request, a); !found {
			return false, err
		}
		return e.knowsPolicies(ctx, request.Namespace), nil
	})
	if err != nil {
		return fmt.Errorf("reading the pod and its policies: %w", err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.attached[request.Address] = a
	if err := e.sync(); err != nil {
		e.notify("")
		return err
	}
	return nil
}

// findPod fills a from the caches. It fails only if the pod will never be in them.
func (e *Enforcer) findPod(ctx context.Context, request sandbox.Request, a *attachment) (bool, error) {
	a.namespace, _ = e.namespaces.Get(types.NamespacedName{Name: request.Namespace})
	a.pod, _ = e.pods.Get(types.NamespacedName{Namespace: request.Namespace, Name: request.Name})
	if a.pod != nil && string(a.pod.UID) == request.UID {
		return a.namespace != nil, nil
	}

	live, err := e.kube.CoreV1().Pods(request.Namespace).Get(ctx, request.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && string(live.UID) != request.UID {
		return false, errors.New("the pod has been deleted")
	}
	return false, nil
}

// knowsPolicies compares the cache with the API, since one watch may lag behind another.
func (e *Enforcer) knowsPolicies(ctx context.Context, namespace string) bool {
	live, err := e.kube.NetworkingV1().NetworkPolicies(namespace).List(ctx, metav1.ListOptions{})
	if err != nil || !e.policies.Synced() {
		return false
	}

	stored, cached := map[types.UID]int64{}, map[types.UID]int64{}
	for _, policy := range live.Items {
		stored[policy.UID] = policy.Generation
	}
	for _, policy := range e.policies.List() {
		if policy.Namespace == namespace {
			cached[policy.UID] = policy.Generation
		}
	}
	return maps.Equal(stored, cached)
}

func (e *Enforcer) detach(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.attached, func(_ netip.Addr, a *attachment) bool { return a.sandbox == id })
	e.notify("")
}
