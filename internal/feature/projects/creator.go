package projects

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/slipway-project/slipway/internal/kube/authz"
)

// creator creates projects: whole, or not at all.
type creator struct {
	Options

	members *membership
}

// create makes a project of ns. The requester becomes its admin, and is nil if an administrator created the Project directly.
func (c *creator) create(ctx context.Context, ns *corev1.Namespace, requester user.Info, dryRun []string) (runtime.Object, error) {
	name, namespaces := ns.Name, c.Kube.CoreV1().Namespaces()
	if len(dryRun) > 0 {
		ns, err := namespaces.Create(ctx, ns, metav1.CreateOptions{DryRun: dryRun})
		if err != nil {
			return nil, projectError(err, name)
		}
		return projectOf(ns), nil
	}

	// A client that hangs up must not leave a project half made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	if err := c.Revoker.Finish(ctx, name); err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the last project named %q still has roles; try again: %v", name, err))
	}

	err := c.Namespaces.Create(ctx, ns)
	if ns.UID == "" {
		return nil, projectError(err, name)
	}
	if err == nil && requester != nil {
		err = c.handOver(ctx, ns, requester)
	}
	if err != nil {
		undo := namespaces.Delete(context.WithoutCancel(ctx), name, *metav1.NewPreconditionDeleteOptions(string(ns.UID)))
		return nil, setupFailure(name, errors.Join(err, undo))
	}
	return projectOf(ns), nil
}

func setupFailure(name string, cause error) error {
	err := fmt.Errorf("project %q could not be set up: %w", name, cause)
	if errors.Is(cause, context.DeadlineExceeded) || apierrors.IsServiceUnavailable(cause) || apierrors.IsTooManyRequests(cause) {
		return apierrors.NewServiceUnavailable(err.Error())
	}
	return apierrors.NewInternalError(err)
}

// handOver makes the requester admin, and adds the objects of the cluster's project template.
func (c *creator) handOver(ctx context.Context, ns *corev1.Namespace, requester user.Info) error {
	_, err := c.Kube.RbacV1().RoleBindings(ns.Name).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "admin"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: requester.GetName()}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}

	if err := c.ApplyTemplate(ctx, ns, requester.GetName()); err != nil {
		return err
	}

	// The role needs time to take effect, before the requester's next command. The project is whole either way.
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		if !c.Policy.RulesOf(requester, ns.Name).Allow("get", "", "namespaces", ns.Name) {
			return false, nil
		}
		allowed, _ := authz.Allowed(ctx, c.members.authorizer, requester, namespaceAccess("get", ns.Name))
		return allowed, nil
	})
	return nil
}
