package projects

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Hooks let other parts add to every new project.
type Hooks struct {
	furnish []Furnish
}

// Furnish adds to a new project before its creator hears of it. The requester
// is nil if an administrator created the Project directly. An error deletes the project.
type Furnish func(ctx context.Context, ns *corev1.Namespace, requester user.Info) error

// Add registers f. It must be called before the server runs.
func (h *Hooks) Add(f Furnish) { h.furnish = append(h.furnish, f) }

// maker creates projects: whole, or not at all.
type maker struct {
	kube    kubernetes.Interface
	members *membership
	hooks   *Hooks
}

func (m *maker) create(ctx context.Context, ns *corev1.Namespace, admin user.Info, dryRun []string) (runtime.Object, error) {
	name := ns.Name
	ns.Labels = labels.Merge(labels.Set{"pod-security.kubernetes.io/enforce": "baseline", "pod-security.kubernetes.io/warn": "baseline"}, ns.Labels)
	// A client that hangs up must not leave a project half made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	ns, err := m.kube.CoreV1().Namespaces().Create(ctx, ns, metav1.CreateOptions{DryRun: dryRun})
	if err != nil {
		return nil, aboutProject(err, name)
	}
	if len(dryRun) > 0 {
		return projectOf(ns), nil
	}
	if err := m.furnish(ctx, ns, admin); err != nil {
		undo := m.kube.CoreV1().Namespaces().Delete(context.WithoutCancel(ctx), name, *metav1.NewPreconditionDeleteOptions(string(ns.UID)))
		return nil, apierrors.NewInternalError(fmt.Errorf("project %q could not be set up: %w", name, errors.Join(err, undo)))
	}
	if admin != nil {
		m.awaitAccess(ctx, admin, name)
	}
	return projectOf(ns), nil
}

func (m *maker) furnish(ctx context.Context, ns *corev1.Namespace, admin user.Info) error {
	var group errgroup.Group
	for _, name := range []string{"builder", "deployer", "default"} {
		group.Go(func() error {
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
			_, err := m.kube.CoreV1().ServiceAccounts(ns.Name).Create(ctx, account, metav1.CreateOptions{})
			return client.IgnoreAlreadyExists(err) // Kubernetes makes "default" too.
		})
	}
	if admin != nil {
		group.Go(func() error {
			_, err := m.kube.RbacV1().RoleBindings(ns.Name).Create(ctx, &rbacv1.RoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: "admin"},
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "admin"},
				Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: admin.GetName()}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, furnish := range m.hooks.furnish {
		if err := furnish(ctx, ns, admin); err != nil {
			return err
		}
	}
	return nil
}

// awaitAccess gives the admin's role time to take effect, so that their next
// command works. The project is whole either way.
func (m *maker) awaitAccess(ctx context.Context, admin user.Info, name string) {
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		seen, err := m.members.viewOf(ctx, admin)
		allowed, _ := m.members.allows(ctx, namespaceAccess(admin, "get", name))
		return err == nil && seen.has(name) && allowed, nil
	})
}
