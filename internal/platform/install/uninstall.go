package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/kube/apply"
)

var instanceKind = schema.GroupVersionKind{Group: "servicecatalog.k8s.io", Version: "v1beta1", Kind: "ServiceInstance"}

// Uninstall stops the platform and takes its APIs away. What users stored and
// what they run stay, for the next installation to find, unless purge is set.
func (c *Cluster) Uninstall(ctx context.Context, purge bool, say func(string)) error {
	if err := c.checkManageable(ctx); err != nil {
		return err
	}
	if purge {
		if err := c.checkNoInstances(ctx); err != nil {
			return err
		}
	}
	// The pods go first, since they would put the rest back.
	say("Stopping the platform")
	if err := c.stop(ctx); err != nil {
		return err
	}

	say("Removing its webhooks, APIs and roles")
	// Nothing answers the webhooks now, so they would refuse the changes that park a pod's owners.
	if err := c.deleteOurs(ctx, mutatingKind, validatingKind); err != nil {
		return err
	}
	if err := c.parkOwners(ctx); err != nil {
		return err
	}
	if err := c.Prune(ctx, nil); err != nil {
		return err
	}
	// Prune spares these, since the pods make them and no plan lists them.
	if err := c.deleteOurs(ctx, kindV1("discovery.k8s.io", "EndpointSlice")); err != nil {
		return err
	}

	// With no platform to release them, these finalizers would keep namespaces from being deleted.
	if err := errors.Join(c.setGuards(ctx, false), c.releaseSandboxBindings(ctx)); err != nil || !purge {
		return err
	}
	say("Deleting its data")
	return c.purge(ctx)
}

func (c *Cluster) checkNoInstances(ctx context.Context) error {
	instances, err := c.list(ctx, instanceKind)
	switch {
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return nil
	case err != nil || len(instances) == 0:
		return err
	}
	return fmt.Errorf("brokers still hold %d service instances, such as %s/%s, and purging would lose track of them; deprovision or abandon them first",
		len(instances), instances[0].GetNamespace(), instances[0].GetName())
}

func (c *Cluster) stop(ctx context.Context) error {
	deployments, err := c.list(ctx, deploymentKind, ours, client.InNamespace(Namespace))
	if err != nil {
		return err
	}
	// In the foreground, it is gone only once its pods are.
	return apply.Each(ctx, deployments, "stopping", func(ctx context.Context, obj Object) error {
		if err := c.client.Delete(ctx, obj.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationForeground)); err != nil {
			return client.IgnoreNotFound(err)
		}
		return apply.NotYet("its pods are still there")
	})
}

func (c *Cluster) ownCRDs(ctx context.Context) (crds []Object, err error) {
	found := &unstructured.UnstructuredList{}
	found.SetGroupVersionKind(crdKind)
	if err := c.client.List(ctx, found, ours); err != nil {
		return nil, fmt.Errorf("listing CRDs: %w", err)
	}
	for i := range found.Items {
		crds = append(crds, &found.Items[i])
	}
	return crds, nil
}

func storedKind(crd Object) (kind schema.GroupVersionKind) {
	_, kind.Group, _ = strings.Cut(crd.GetName(), ".")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	if versions, _, _ := unstructured.NestedStringSlice(crd.Object, "status", "storedVersions"); len(versions) > 0 {
		kind.Version = versions[0]
	}
	return kind
}

// serveAll turns on the CRDs of a catalog that is Removed. Out of reach, their objects would keep their finalizers for ever.
func (c *Cluster) serveAll(ctx context.Context) error {
	crds, err := c.ownCRDs(ctx)
	if err != nil {
		return err
	}
	held := slices.DeleteFunc(crds, func(crd Object) bool { return crd.GetAnnotations()[HeldAnnotation] == "" })
	serve := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace", "path": "/spec/versions/0/served", "value": true}]`))
	return apply.Each(ctx, held, "serving", func(ctx context.Context, crd Object) error {
		if err := c.client.Patch(ctx, crd.DeepCopy(), serve); err != nil {
			return client.IgnoreNotFound(err)
		}
		_, err := c.list(ctx, storedKind(crd), client.Limit(1))
		return err
	})
}

// eachStored calls do with every object of our CRDs: those of one group, or all if it is empty.
func (c *Cluster) eachStored(ctx context.Context, group, doing string, do func(context.Context, Object) error) error {
	crds, err := c.ownCRDs(ctx)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		kind := storedKind(crd)
		if group != "" && kind.Group != group {
			continue
		}
		objects, err := c.list(ctx, kind)
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return err
		}
		if err := apply.Each(ctx, objects, doing, do); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) setGuards(ctx context.Context, on bool) error {
	return c.eachStored(ctx, records.Group, "updating", func(ctx context.Context, obj Object) error {
		if slices.Contains(obj.GetFinalizers(), records.Guard) == on {
			return nil
		}
		record, err := c.live(ctx, obj)
		if err != nil || !records.SetGuard(record, on) {
			return client.IgnoreNotFound(err)
		}
		if err = c.client.Update(ctx, record); apierrors.IsForbidden(err) {
			return apply.NotYet("%v", err) // The deleted policy stays in force for a moment.
		}
		return client.IgnoreNotFound(err)
	})
}

// releaseSandboxBindings lets go of the role bindings that the bundle broker holds in users' projects.
func (c *Cluster) releaseSandboxBindings(ctx context.Context) error {
	bindings, err := c.list(ctx, kindV1("rbac.authorization.k8s.io", "RoleBinding"), client.HasLabels{sandbox.BrokerLabel})
	if err != nil {
		return err
	}
	release := client.RawPatch(types.StrategicMergePatchType, []byte(`{"metadata":{"$deleteFromPrimitiveList/finalizers":["`+sandbox.CleanerFinalizer+`"]}}`))
	return apply.Each(ctx, bindings, "releasing", func(ctx context.Context, obj Object) error {
		return client.IgnoreNotFound(c.client.Patch(ctx, obj.DeepCopy(), release))
	})
}

func (c *Cluster) purge(ctx context.Context) error {
	if err := c.serveAll(ctx); err != nil {
		return err
	}
	// One may have been ordered while the platform was stopping.
	if err := c.checkNoInstances(ctx); err != nil {
		return fmt.Errorf("the platform is uninstalled, but its data was kept: %w", err)
	}
	err := c.eachStored(ctx, "", "releasing", func(ctx context.Context, obj Object) error {
		if len(obj.GetFinalizers()) == 0 {
			return nil
		}
		return client.IgnoreNotFound(c.client.Patch(ctx, obj.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	})
	if err != nil {
		return err
	}
	// The garbage collector cannot act for owners whose API is gone.
	doomed, err := c.everything(ctx, nil, client.HasLabels{parkedOwners})
	if err != nil {
		return err
	}
	doomed = slices.DeleteFunc(doomed, func(obj Object) bool { return len(obj.GetOwnerReferences()) > 0 })
	for _, kind := range append([]schema.GroupVersionKind{crdKind, kindV1("", "Namespace")}, wiring...) {
		found, err := c.list(ctx, kind, ours)
		if err != nil {
			return err
		}
		doomed = append(doomed, found...)
	}
	if err := apply.Each(ctx, doomed, "deleting", c.delete); err != nil {
		return err
	}
	return apply.Each(ctx, doomed, "waiting for", func(ctx context.Context, obj Object) error {
		if _, err := c.live(ctx, obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		return apply.NotYet("it is still being deleted")
	})
}
