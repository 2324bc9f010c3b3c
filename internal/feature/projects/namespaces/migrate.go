package namespaces

import (
	"context"
	"fmt"

	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/project"
)

// migrate marks the projects that are older than security context constraints. Their pods keep the
// users of their images, who own the files in their volumes. It runs until it has succeeded once.
func (r *Reconciler) migrate(ctx context.Context) error {
	var all corev1.NamespaceList
	if err := r.Client.List(ctx, &all); err != nil {
		return err
	}

	var deployers rbacv1.RoleBindingList
	if err := r.Client.List(ctx, &deployers, client.MatchingFields{metav1.ObjectNameField: "system:deployers"}); err != nil {
		return err
	}
	hasDeployer := sets.New[string]()
	for _, binding := range deployers.Items {
		hasDeployer.Insert(binding.Namespace)
	}

	for i := range all.Items {
		ns := &all.Items[i]
		if !r.adopts(ns) && !madeAsProject(ns, hasDeployer.Has(ns.Name)) {
			continue
		}

		before, level := ns.DeepCopy(), psa.LevelBaseline
		if ns.Labels[psa.EnforceLevelLabel] == string(psa.LevelPrivileged) {
			level = psa.LevelPrivileged
		}
		metav1.SetMetaDataLabel(&ns.ObjectMeta, project.Label, project.Project)
		metav1.SetMetaDataLabel(&ns.ObjectMeta, project.LegacyLabel, string(level))

		if err := r.Client.Patch(ctx, ns, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("migrating project %s: %w", ns.Name, err)
		}
	}
	return nil
}

// madeAsProject recognizes a project of release 0.1.0, which had no label. One that was requested names
// its requester. One that an administrator created has the deployer's role and a level to warn at.
func madeAsProject(ns *corev1.Namespace, hasDeployer bool) bool {
	requested := ns.Annotations[projectv1.ProjectRequesterAnnotation] != ""
	return ns.Labels[project.Label] == "" && (requested || hasDeployer && ns.Labels[psa.WarnLevelLabel] != "")
}
