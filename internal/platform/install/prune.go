package install

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apply"
)

func kindV1(group, kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}
}

var (
	apiServiceKind = kindV1("apiregistration.k8s.io", "APIService")
	crdKind        = kindV1("apiextensions.k8s.io", "CustomResourceDefinition")
	deploymentKind = kindV1("apps", "Deployment")
	policyKind     = kindV1("admissionregistration.k8s.io", "ValidatingAdmissionPolicy")
	mutatingKind   = kindV1("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
	validatingKind = kindV1("admissionregistration.k8s.io", "ValidatingWebhookConfiguration")

	// wiring are the kinds that hold no one's data.
	wiring = []schema.GroupVersionKind{
		apiServiceKind, policyKind, mutatingKind, validatingKind,
		kindV1("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding"),
		kindV1("flowcontrol.apiserver.k8s.io", "FlowSchema"),
		kindV1("rbac.authorization.k8s.io", "ClusterRoleBinding"),
		kindV1("rbac.authorization.k8s.io", "ClusterRole"),
		kindV1("rbac.authorization.k8s.io", "RoleBinding"),
		kindV1("rbac.authorization.k8s.io", "Role"),
		kindV1("policy", "PodDisruptionBudget"),
		kindV1("networking.k8s.io", "IngressClass"),
		kindV1("", "Service"),
	}

	ours = client.MatchingLabels{installedLabel: "true"}
)

func installed(obj metav1.Object) bool { return obj.GetLabels()[installedLabel] == "true" }

// list returns the objects of a kind, with nothing but their metadata.
func (c *Cluster) list(ctx context.Context, kind schema.GroupVersionKind, opts ...client.ListOption) ([]Object, error) {
	found := &metav1.PartialObjectMetadataList{}
	found.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.client.List(ctx, found, opts...); err != nil {
		return nil, fmt.Errorf("listing %s objects: %w", kind.Kind, err)
	}
	typed := make([]any, len(found.Items))
	for i := range found.Items {
		found.Items[i].SetGroupVersionKind(kind)
		typed[i] = &found.Items[i]
	}
	return manifests(typed...)
}

// Prune deletes the wiring that another version installed and that is not among keep.
// A webhook that nothing answers any more would refuse every write that it matches.
func (c *Cluster) Prune(ctx context.Context, keep []Object) error {
	return c.deleteOursExcept(ctx, wiring, func(obj Object) bool {
		return obj.GetAnnotations()[CreateOnly] == "true" ||
			slices.ContainsFunc(keep, func(kept Object) bool { return apply.Describe(kept) == apply.Describe(obj) })
	})
}

// deleteOurs deletes every object of these kinds that an installation made.
func (c *Cluster) deleteOurs(ctx context.Context, kinds ...schema.GroupVersionKind) error {
	return c.deleteOursExcept(ctx, kinds, func(Object) bool { return false })
}

func (c *Cluster) deleteOursExcept(ctx context.Context, kinds []schema.GroupVersionKind, spared func(Object) bool) error {
	for _, kind := range kinds {
		found, err := c.list(ctx, kind, ours)
		if err != nil {
			return err
		}
		if err := apply.Each(ctx, slices.DeleteFunc(found, spared), "deleting", c.delete); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) delete(ctx context.Context, obj Object) error {
	return apply.Delete(ctx, c.client, obj)
}
