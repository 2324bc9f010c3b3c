package netpolicy

import (
	"context"
	"errors"
	"log"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-project/slipway/internal/domain/idling"
	"github.com/slipway-project/slipway/internal/kube/notify"
	"github.com/slipway-project/slipway/internal/kube/reflector"
)

// pollPeriod is how often idle Services are checked for traffic, and a failed change is tried again.
const pollPeriod = time.Second

// Node is what the Enforcer needs of its node.
type Node struct {
	// Do calls a function on a thread that is in the node.
	Do func(func() error) error
	// Clients and Servers are those of a Cluster.
	Clients, Servers []Pod
}

// Enforcer keeps the node's nftables in step with the cluster.
type Enforcer struct {
	kube    kubernetes.Interface
	node    Node
	changed notify.Signal

	pods       *reflector.Cache[*corev1.Pod]
	namespaces *reflector.Cache[*corev1.Namespace]
	policies   *reflector.Cache[*networkingv1.NetworkPolicy]
	services   *reflector.Cache[*corev1.Service]

	mu    sync.Mutex
	table table
	// attached is what the CNI plugin has connected. A pod's status would tell its address too late.
	attached map[netip.Addr]*attachment
	failure  error
}

// attachment remembers its pod, whose rules must last as long as its sandbox, even if it is deleted by force.
type attachment struct {
	sandbox   string
	pod       *corev1.Pod
	namespace *corev1.Namespace
}

// Start enforces policies until ctx ends. It must come before the node's first pod.
func Start(ctx context.Context, kube kubernetes.Interface, node Node) (*Enforcer, error) {
	e := &Enforcer{kube: kube, node: node, changed: notify.New(), table: table{inNode: node.Do}, attached: map[netip.Addr]*attachment{}}
	all := func(client cache.Getter, resource string) *cache.ListWatch {
		return cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	}
	core := kube.CoreV1().RESTClient()
	e.pods = reflector.Start(ctx, all(core, "pods"), &corev1.Pod{}, trimPod, e.notify)
	e.namespaces = reflector.Start(ctx, all(core, "namespaces"), &corev1.Namespace{}, trimNamespace, e.notify)
	e.services = reflector.Start(ctx, all(core, "services"), &corev1.Service{}, trimService, e.notify)
	e.policies = reflector.Start(ctx, all(kube.NetworkingV1().RESTClient(), "networkpolicies"), &networkingv1.NetworkPolicy{}, nil, e.notify)

	if err := node.Do(preventSpoofing); err != nil {
		return nil, err
	}
	go e.run(ctx)
	return e, e.listen(ctx)
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	var ports []corev1.ContainerPort
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		ports = append(ports, container.Ports...)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Ports: ports}}},
	}
}

func trimNamespace(namespace *corev1.Namespace) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name, Labels: namespace.Labels}}
}

func trimService(service *corev1.Service) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name, UID: service.UID, Annotations: idling.Annotations(service)},
		Spec:       corev1.ServiceSpec{ClusterIP: service.Spec.ClusterIP},
	}
}

func (e *Enforcer) notify(string) { e.changed.Send() }

// Health fails while the kernel's rules are not those of the cluster.
func (e *Enforcer) Health(context.Context) error {
	if !e.synced() {
		return errors.New("the policies have not been read yet")
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failure
}

func (e *Enforcer) synced() bool {
	return e.pods.Synced() && e.namespaces.Synced() && e.policies.Synced() && e.services.Synced()
}

func (e *Enforcer) run(ctx context.Context) {
	poll := time.NewTicker(pollPeriod)
	defer poll.Stop()
	for failed := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-e.changed:
		case <-poll.C:
			if err := e.wakeWanted(ctx); err != nil && ctx.Err() == nil {
				log.Printf("waking idle services: %v", err)
			}
			if !failed {
				continue
			}
		}

		e.mu.Lock()
		failed = e.sync() != nil
		e.mu.Unlock()
	}
}

// sync is called with the lock held.
func (e *Enforcer) sync() error {
	cluster := Cluster{Policies: e.policies.List(), NodeClients: e.node.Clients, NodeServers: e.node.Servers}
	for address, a := range e.attached {
		if pod, found := e.pods.Get(types.NamespacedName{Namespace: a.pod.Namespace, Name: a.pod.Name}); found && pod.UID == a.pod.UID {
			a.pod = pod
		}
		if namespace, found := e.namespaces.Get(types.NamespacedName{Name: a.pod.Namespace}); found {
			a.namespace = namespace
		}
		cluster.Pods = append(cluster.Pods, Pod{
			Namespace: a.pod.Namespace, NamespaceLabels: a.namespace.Labels, Labels: a.pod.Labels, Address: address, Ports: a.pod.Spec.Containers[0].Ports,
		})
	}

	var held []netip.Addr
	for _, service := range e.services.List() {
		if address, err := netip.ParseAddr(service.Spec.ClusterIP); err == nil && idling.Held(service) {
			held = append(held, address)
		}
	}

	err := e.table.apply(render(Compile(cluster), held))
	if err != nil && e.failure == nil {
		log.Printf("enforcing network policies: %v", err)
	}
	e.failure = err
	return err
}

// wakeWanted asks for the pods of the idle Services that something has tried to connect to.
func (e *Enforcer) wakeWanted(ctx context.Context) error {
	idle := slices.DeleteFunc(e.services.List(), func(service *corev1.Service) bool { return !idling.Idle(service) })
	if len(idle) == 0 {
		return nil
	}

	e.mu.Lock()
	wanted, err := e.table.wanted(ctx)
	e.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, service := range idle {
		if slices.ContainsFunc(wanted, func(address netip.Addr) bool { return address.String() == service.Spec.ClusterIP }) {
			err = errors.Join(err, idling.Wake(ctx, e.kube.CoreV1(), service, "node"))
		}
	}
	return err
}
