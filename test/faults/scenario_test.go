package faults

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A scenario is one use of the platform.
type scenario struct {
	name string
	// play sets up what is around the controllers in one run, such as a broker.
	play func(*run) script
	// covered matches the calls that are another scenario's fault points.
	covered *regexp.Regexp
	// clusterWide is true if its objects are in no namespace of their own.
	clusterWide bool
	// alone is true if it changes what the other scenarios' controllers see. It runs after them.
	alone bool
}

// A script is what a scenario does in a run.
type script struct {
	// open comes first. Then a makes things, b makes them or changes them, and remove deletes them.
	open         []step
	a, b, remove step
	// children are what the controllers make for b, and must make again.
	children []child

	// start adds the controllers to a new process.
	start func(*process) error
	// tend, if set, plays what the cluster lacks, such as the kubelet. It is called again and again.
	tend func(*view)
	// describe says how things are. It must leave out nothing that the controllers are yet to write.
	describe func(*view)
}

// A step is what a user does, and what must come of it.
type step struct {
	name string
	// apply and delete are manifests.
	apply, delete string
	// settled is what the script's describe must come to say, in any order.
	settled []string
	// tells are the reasons of its outcome events. If b makes things, it tells those of a.
	tells []string
}

// A child is the object of a kind whose name has a prefix.
type child struct {
	kind   schema.GroupVersionKind
	prefix string
}

// A view is one look at a run's objects.
type view struct {
	*run
	from  client.Reader
	lines []string
}

func (r *run) view(from client.Reader) *view { return &view{run: r, from: from} }

func (v *view) say(format string, args ...any) {
	v.lines = append(v.lines, fmt.Sprintf(format, args...))
}

// list fills a list from the run's namespace, unless options say from where.
func list[L client.ObjectList](v *view, into L, options ...client.ListOption) L {
	if len(options) == 0 {
		options = append(options, client.InNamespace(v.namespace))
	}
	if err := v.from.List(v.ctx, into, options...); err != nil {
		v.say("cannot list: %v", err)
	}
	return into
}

func (v *view) told() map[string]int {
	told, namespace := map[string]int{}, v.namespace
	if v.clusterWide {
		namespace = metav1.NamespaceDefault
	}
	for _, event := range list(v, &corev1.EventList{}, client.InNamespace(namespace)).Items {
		told[event.Reason] += int(event.Count)
	}
	return told
}

func (v *view) find(c child) *metav1.PartialObjectMetadata {
	all := &metav1.PartialObjectMetadataList{}
	all.SetGroupVersionKind(c.kind.GroupVersion().WithKind(c.kind.Kind + "List"))
	namespace := v.namespace
	if v.clusterWide {
		namespace = metav1.NamespaceAll
	}
	for _, obj := range list(v, all, client.InNamespace(namespace)).Items {
		if strings.HasPrefix(obj.Name, c.prefix) {
			obj.SetGroupVersionKind(c.kind)
			return &obj
		}
	}
	return nil
}
