package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apply"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// Once an APIService is gone, kube-apiserver answers 404 for its objects. The
// garbage collector takes that for their deletion, and deletes what they own. So
// for as long as Slipway is uninstalled, references to such owners are parked in
// an annotation, on objects that carry a label of the same name.
const parkedOwners = "slipway.internal/parked-owners"

// aggregatedGroups returns the API groups that the platform serves itself.
func (c *Cluster) aggregatedGroups(ctx context.Context) ([]string, error) {
	services, err := c.list(ctx, apiServiceKind, ours)
	groups := make([]string, len(services))
	for i, service := range services {
		_, groups[i], _ = strings.Cut(service.GetName(), ".")
	}
	return groups, err
}

// everything returns the metadata of all matching objects that can be patched, outside the given groups.
func (c *Cluster) everything(ctx context.Context, except []string, opts ...client.ListOption) ([]Object, error) {
	lists, err := c.kube.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // The platform's own may be down.
		return nil, err
	}
	var objects []Object
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "patch"}}, lists) {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			if slices.Contains(except, kind.Group) || kind.Kind == "Event" {
				continue
			}
			found, err := c.list(ctx, kind, opts...)
			if err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

// parkOwners hides the platform's objects from the garbage collector, as owners. The platform must be stopped.
func (c *Cluster) parkOwners(ctx context.Context) error {
	groups, err := c.aggregatedGroups(ctx)
	if err != nil {
		return err
	}
	leaving := func(owner metav1.OwnerReference) bool {
		return slices.Contains(groups, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group)
	}
	objects, err := c.everything(ctx, groups)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(obj Object) bool { return !slices.ContainsFunc(obj.GetOwnerReferences(), leaving) })
	return c.moveOwners(ctx, objects, leaving)
}

// restoreOwners undoes parkOwners. The platform's APIs must be served.
func (c *Cluster) restoreOwners(ctx context.Context) error {
	groups, err := c.aggregatedGroups(ctx)
	if err != nil {
		return err
	}
	objects, err := c.everything(ctx, groups, client.HasLabels{parkedOwners})
	if err != nil {
		return err
	}
	return c.moveOwners(ctx, objects, func(metav1.OwnerReference) bool { return false })
}

func (c *Cluster) moveOwners(ctx context.Context, objects []Object, park func(metav1.OwnerReference) bool) error {
	return apply.Each(ctx, objects, "changing the owners of", func(ctx context.Context, obj Object) error {
		found := &metav1.PartialObjectMetadata{}
		found.SetGroupVersionKind(obj.GroupVersionKind())
		if err := c.client.Get(ctx, client.ObjectKeyFromObject(obj), found); err != nil {
			return client.IgnoreNotFound(err)
		}
		patch := object.LockedPatch(found)
		if err := sortOwners(&found.ObjectMeta, park); err != nil {
			return err
		}
		return client.IgnoreNotFound(c.client.Patch(ctx, found, patch)) // Each tries again after a conflict.
	})
}

// sortOwners puts each of an object's owners, parked or not, where park says.
func sortOwners(meta *metav1.ObjectMeta, park func(metav1.OwnerReference) bool) error {
	var earlier, parked []metav1.OwnerReference
	if text, ok := meta.Annotations[parkedOwners]; ok {
		if err := json.Unmarshal([]byte(text), &earlier); err != nil {
			return fmt.Errorf("reading the annotation %s: %w", parkedOwners, err)
		}
	}
	owners := meta.OwnerReferences
	for _, old := range earlier {
		// It may have been adopted meanwhile, by the same owner or by another controller.
		adopted := slices.ContainsFunc(owners, func(now metav1.OwnerReference) bool { return now.UID == old.UID || controls(now) && controls(old) })
		if !adopted {
			owners = append(owners, old)
		}
	}
	meta.OwnerReferences = nil
	for _, owner := range owners {
		if park(owner) {
			parked = append(parked, owner)
		} else {
			meta.OwnerReferences = append(meta.OwnerReferences, owner)
		}
	}
	delete(meta.Labels, parkedOwners)
	delete(meta.Annotations, parkedOwners)
	if len(parked) == 0 {
		return nil
	}
	text, err := json.Marshal(parked)
	metav1.SetMetaDataLabel(meta, parkedOwners, "true")
	metav1.SetMetaDataAnnotation(meta, parkedOwners, string(text))
	return err
}

func controls(owner metav1.OwnerReference) bool { return owner.Controller != nil && *owner.Controller }
