// Package namespaces gives a namespace what it needs: its labels, a range of UIDs,
// service accounts and their roles. One Reconciler does so while a project is being
// created, before a pod is admitted, and whenever something goes missing.
package namespaces

import (
	"context"
	"fmt"
	"slices"
	"sync"

	securityv1 "github.com/openshift/api/security/v1"
	"github.com/openshift/library-go/pkg/security/uid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	rbaclisters "k8s.io/client-go/listers/rbac/v1"
	toolscache "k8s.io/client-go/tools/cache"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// Needs is what the platform's other parts tell the Reconciler, before it first runs.
type Needs struct {
	// PodSecurity returns the narrowest Pod Security level that fits what a namespace's service
	// accounts may run, and the level to enforce.
	PodSecurity func(ctx context.Context, ns *corev1.Namespace, accounts []string) (sufficient, enforce psa.Level, err error)
	// PodSecurityKind is the kind that PodSecurity depends on, beside roles.
	PodSecurityKind client.Object

	usedBy []client.Object
}

// UsedBy names a kind that works only with a project's service accounts.
// A namespace that is no project gets them once it holds an object of that kind.
func (n *Needs) UsedBy(kind client.Object) { n.usedBy = append(n.usedBy, kind) }

// Options configure a Reconciler.
type Options struct {
	// Client reads live.
	Client    client.Client
	Cache     client.Reader
	Informers informers.SharedInformerFactory
	Policy    *rbac.Policy
	Needs     *Needs

	// Home is the platform's own namespace.
	Home string
	// UIDs is the pool from which each namespace gets a block.
	UIDs *uid.Range
	// AdoptAll makes a project of every namespace but the cluster's own, as OpenShift does.
	AdoptAll bool
}

// Reconciler gives namespaces what they need.
type Reconciler struct {
	Options

	informer   toolscache.SharedIndexInformer
	namespaces corelisters.NamespaceLister
	bindings   rbaclisters.RoleBindingLister
	ranges     *allocator
	// creating holds the names that Create is working on.
	creating sync.Map
}

// New returns a Reconciler. Call it before the informers start.
func New(opts Options) (*Reconciler, error) {
	namespaces := opts.Informers.Core().V1().Namespaces()
	r := &Reconciler{
		Options: opts, informer: namespaces.Informer(), namespaces: namespaces.Lister(),
		bindings: opts.Informers.Rbac().V1().RoleBindings().Lister(),
	}

	var err error
	r.ranges, err = newAllocator(opts, r.informer, r.migrate)
	return r, err
}

// Ready returns nil once the namespaces are known, and those of earlier releases have been migrated.
func (r *Reconciler) Ready(ctx context.Context) error { return r.ranges.ready(ctx) }

// Create creates ns as a project, with all that it needs. If that fails halfway, ns has a UID.
func (r *Reconciler) Create(ctx context.Context, ns *corev1.Namespace) error {
	r.creating.Store(ns.Name, true)
	defer r.creating.Delete(ns.Name)

	ns.UID = ""
	metav1.SetMetaDataLabel(&ns.ObjectMeta, project.Label, project.Project)
	if err := r.completeMetadata(ctx, ns); err != nil {
		return err
	}

	if err := r.Client.Create(ctx, ns); err != nil {
		return err
	}
	return r.createMissing(ctx, objectsFor(ns, true))
}

// Constrained returns a namespace with its ranges, or nil if its pods are not subject to constraints. The result is read-only.
func (r *Reconciler) Constrained(ctx context.Context, name string) (*corev1.Namespace, error) {
	if ns, err := r.namespaces.Get(name); err == nil && ns.Labels[project.Label] != "" && hasRanges(ns) {
		return ns, nil
	}

	ns, err := r.syncMetadata(ctx, name)
	if err != nil || ns.Labels[project.Label] == "" {
		return nil, err
	}
	return ns, nil
}

// syncMetadata brings a namespace's labels and annotations up to date, and returns it.
func (r *Reconciler) syncMetadata(ctx context.Context, name string) (ns *corev1.Namespace, err error) {
	if err := r.Ready(ctx); err != nil {
		return nil, err
	}

	err = backoff.OnConflict(func() error {
		ns = &corev1.Namespace{}
		if err := r.Client.Get(ctx, client.ObjectKey{Name: name}, ns); err != nil {
			return err
		}

		before := ns.DeepCopy()
		if err := r.completeMetadata(ctx, ns); err != nil || equality.Semantic.DeepEqual(ns, before) {
			return err
		}
		return r.Client.Patch(ctx, ns, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	return ns, err
}

// completeMetadata adds the labels and annotations that ns lacks, if it is one that the platform looks after.
func (r *Reconciler) completeMetadata(ctx context.Context, ns *corev1.Namespace) error {
	if r.adopts(ns) {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, project.Label, project.Project)
	}
	if ns.Labels[project.Label] == "" {
		return nil
	}

	if err := r.followPodSecurity(ctx, ns); err != nil {
		return fmt.Errorf("choosing the Pod Security level of %s: %w", ns.Name, err)
	}
	return r.ranges.assign(ctx, ns)
}

func (r *Reconciler) adopts(ns *corev1.Namespace) bool {
	// OpenShift keeps its constraints out of the namespaces of these run levels.
	exempt := slices.Contains([]string{"0", "1"}, ns.Labels["openshift.io/run-level"])
	return r.AdoptAll && ns.Labels[project.Label] == "" && !exempt && ns.Name != metav1.NamespaceDefault && !project.Reserved(ns.Name)
}

func hasRanges(ns *corev1.Namespace) bool {
	return ns.Annotations[securityv1.UIDRangeAnnotation] != "" && ns.Annotations[securityv1.SupplementalGroupsAnnotation] != "" &&
		ns.Annotations[securityv1.MCSAnnotation] != ""
}
