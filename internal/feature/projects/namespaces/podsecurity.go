package namespaces

import (
	"cmp"
	"context"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// syncLabel, set to "false", leaves a namespace's Pod Security labels to its administrator.
	syncLabel = "security.openshift.io/scc.podSecurityLabelSync"
	// enforcedAnnotation holds the level that the platform last chose to enforce.
	enforcedAnnotation = "slipway.internal/pod-security"
)

func (r *Reconciler) followPodSecurity(ctx context.Context, ns *corev1.Namespace) error {
	if ns.Labels[syncLabel] == "false" {
		return nil
	}

	existing := &metav1.PartialObjectMetadataList{}
	existing.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ServiceAccountList"))
	if err := r.Cache.List(ctx, existing, client.InNamespace(ns.Name)); err != nil {
		return err
	}
	names := slices.Clone(accounts)
	for _, account := range existing.Items {
		if !slices.Contains(accounts, account.Name) {
			names = append(names, account.Name)
		}
	}

	sufficient, enforce, err := r.Needs.PodSecurity(ctx, ns, names)
	if err == nil {
		setLevels(ns, sufficient, enforce)
	}
	return err
}

// setLevels moves each Pod Security label that is absent, or as the platform left it. Any other value is an administrator's, and stays.
func setLevels(ns *corev1.Namespace, sufficient, enforce psa.Level) {
	follow := func(record string, level psa.Level, labels ...string) {
		last := cmp.Or(ns.Annotations[record], string(psa.LevelBaseline))
		for _, label := range labels {
			if value := ns.Labels[label]; value == "" || value == last {
				metav1.SetMetaDataLabel(&ns.ObjectMeta, label, string(level))
			}
		}
		metav1.SetMetaDataAnnotation(&ns.ObjectMeta, record, string(level))
	}

	follow(enforcedAnnotation, enforce, psa.EnforceLevelLabel, psa.WarnLevelLabel)
	follow(securityv1.MinimallySufficientPodSecurityStandard, sufficient, psa.AuditLevelLabel)
}
