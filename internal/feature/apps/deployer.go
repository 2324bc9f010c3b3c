package apps

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// BindDeployer gives a new project's deployer account the role that custom strategies need.
// The role allows nothing that the edit role does not.
func BindDeployer(ctx context.Context, kube kubernetes.Interface, project string) error {
	_, err := kube.RbacV1().RoleBindings(project).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "system:deployers"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "system:deployer"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: project, Name: rollout.Deployer}},
	}, metav1.CreateOptions{})
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("giving the deployer its role: %w", err)
	}
	return nil
}
