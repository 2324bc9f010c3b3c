package projects

import (
	"context"
	"fmt"
	"sync"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/grants"
	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// revokerUser has the role slipway:grant-revoker.
const revokerUser = "system:slipway:revoker"

// Revoker takes away what a deleted project's service accounts were granted outside it.
//
// It runs on every replica and needs no finalizer: Kubernetes cannot finish deleting a
// namespace unless a replica serves its APIs, and that replica sees the deletion.
type Revoker struct {
	client   client.Client
	bindings []cache.Store
	queue    workqueue.TypedRateLimitingInterface[string]

	mu sync.Mutex
	// pending holds the last sighting of each deleted project that may still have grants.
	pending sync.Map
}

// NewRevoker returns a Revoker that reaches the cluster with config, and takes the kinds from like. Call it before the factory starts.
func NewRevoker(config *rest.Config, like client.Client, factory informers.SharedInformerFactory) (*Revoker, error) {
	c, err := authz.ClientAs(config, &user.DefaultInfo{Name: revokerUser}, like)
	if err != nil {
		return nil, err
	}

	rbac := factory.Rbac().V1()
	r := &Revoker{
		client:   c,
		bindings: []cache.Store{rbac.RoleBindings().Informer().GetStore(), rbac.ClusterRoleBindings().Informer().GetStore()},
		queue:    workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()),
	}
	_, err = factory.Core().V1().Namespaces().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: r.noticeTerminating, UpdateFunc: r.noticeUpdate, DeleteFunc: r.noticeDeleted,
	})
	return r, err
}

func (r *Revoker) noticeUpdate(old, obj any) {
	// A watch that was broken can skip from one namespace to the next of the same name.
	if old.(*corev1.Namespace).UID != obj.(*corev1.Namespace).UID {
		r.noticeDeleted(old)
	}
	r.noticeTerminating(obj)
}

func (r *Revoker) noticeTerminating(obj any) {
	if obj.(*corev1.Namespace).DeletionTimestamp != nil {
		r.noticeDeleted(obj)
	}
}

func (r *Revoker) noticeDeleted(obj any) {
	if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = missed.Obj
	}
	if ns, ok := obj.(*corev1.Namespace); ok && project.Is(ns) {
		r.pending.Store(ns.Name, ns)
		r.queue.Add(ns.Name)
	}
}

// Run revokes until ctx ends.
func (r *Revoker) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, r.queue.ShutDown)()
	for {
		name, stopped := r.queue.Get()
		if stopped {
			return nil
		}

		if err := r.Finish(ctx, name); err != nil {
			klog.FromContext(ctx).Error(err, "Revoking a deleted project's rights failed", "project", name)
			r.queue.AddRateLimited(name)
		} else {
			r.queue.Forget(name)
		}
		r.queue.Done(name)
	}
}

// Finish returns once the last project of a name, if it has just been deleted, has no grants left.
func (r *Revoker) Finish(ctx context.Context, name string) error {
	if _, due := r.pending.Load(name); !due {
		return nil
	}

	// One at a time, so that no revocation is still under way when the name is used again.
	r.mu.Lock()
	defer r.mu.Unlock()
	sighting, due := r.pending.Load(name)
	if !due {
		return nil
	}

	holder := grants.ServiceAccounts(name)
	for _, store := range r.bindings {
		for _, obj := range store.List() {
			binding := obj.(client.Object)
			if binding.GetNamespace() == name {
				continue
			}
			if err := holder.Revoke(ctx, r.client, binding); err != nil {
				return err
			}
		}
	}
	if err := holder.RevokeAll(ctx, r.client, &securityv1.SecurityContextConstraintsList{}); err != nil {
		return fmt.Errorf("project %s: %w", name, err)
	}

	r.pending.CompareAndDelete(name, sighting)
	return nil
}
