package operands

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	instances      = "serviceinstances"
	bindings       = "servicebindings"
	clusterBrokers = "clusterservicebrokers"

	// removedAnnotation marks a CRD that is turned off. Its value is a tenants, as JSON.
	removedAnnotation = "slipway.internal/removed"
	// sweepVersion is served for a moment, so that what deleted projects left is gone before any client can see it.
	sweepVersion = "sweep"
)

var (
	// catalogResources has what is owned before its owner. The garbage collector must
	// never find an object whose owner's API is off: it would take the owner for deleted.
	catalogResources = []string{
		bindings, instances, "serviceplans", "serviceclasses", "servicebrokers", "clusterserviceplans", "clusterserviceclasses", clusterBrokers,
	}
	crds       = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
)

// tenants are the namespaces that held objects when their API was turned off. A namespace that
// is deleted meanwhile cannot delete those, and a later one of the same name has another UID.
type tenants map[string]types.UID

// catalogAPI turns the catalog's CRDs off and on. What they store stays in etcd.
type catalogAPI struct {
	cluster  dynamic.Interface
	metadata metadata.Interface
	held     string
}

func (a catalogAPI) resource(name string) metadata.Getter {
	return a.metadata.Resource(sc.GroupVersion.WithResource(name))
}

// turnedOff counts the CRDs that are off.
func (a catalogAPI) turnedOff(ctx context.Context) (off int, err error) {
	for _, resource := range catalogResources {
		crd, err := a.metadata.Resource(crds).Get(ctx, resource+"."+sc.GroupName, metav1.GetOptions{})
		if err != nil {
			return 0, err
		}
		if crd.Annotations[removedAnnotation] != "" {
			off++
		}
	}
	return off, nil
}

func (a catalogAPI) turnOff(ctx context.Context) error {
	for _, resource := range catalogResources {
		err := a.edit(ctx, resource, func(crd *unstructured.Unstructured, annotations map[string]string) error {
			if annotations[removedAnnotation] == "" {
				held, err := a.tenants(ctx, resource)
				if err != nil {
					return err
				}
				annotations[removedAnnotation], annotations[a.held] = held, "true"
			}
			return serve(crd, "")
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a catalogAPI) tenants(ctx context.Context, resource string) (string, error) {
	all, err := a.resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	held := tenants{}
	for _, obj := range all.Items {
		if _, seen := held[obj.Namespace]; obj.Namespace != "" && !seen {
			if held[obj.Namespace], err = a.liveNamespace(ctx, obj.Namespace); err != nil {
				return "", err
			}
		}
	}
	content, err := json.Marshal(held)
	return string(content), err
}

// liveNamespace returns no UID for a namespace that is gone or going.
func (a catalogAPI) liveNamespace(ctx context.Context, name string) (types.UID, error) {
	ns, err := a.metadata.Resource(namespaces).Get(ctx, name, metav1.GetOptions{})
	if err != nil || ns.DeletionTimestamp != nil {
		return "", client.IgnoreNotFound(err)
	}
	return ns.UID, nil
}

func (a catalogAPI) turnOn(ctx context.Context) error {
	for _, resource := range slices.Backward(catalogResources) {
		if err := a.sweep(ctx, resource); err != nil {
			return fmt.Errorf("deleting the %s of deleted projects: %w", resource, err)
		}
		err := a.edit(ctx, resource, func(crd *unstructured.Unstructured, annotations map[string]string) error {
			delete(annotations, removedAnnotation)
			delete(annotations, a.held)
			return serve(crd, sc.GroupVersion.Version)
		})
		if err == nil {
			err = awaitServed(ctx, a.resource(resource))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep deletes a resource's objects in the namespaces that were deleted while it was off.
func (a catalogAPI) sweep(ctx context.Context, resource string) error {
	crd, err := a.metadata.Resource(crds).Get(ctx, resource+"."+sc.GroupName, metav1.GetOptions{})
	if err != nil || crd.Annotations[removedAnnotation] == "" {
		return err
	}
	var held tenants
	if err := json.Unmarshal([]byte(crd.Annotations[removedAnnotation]), &held); err != nil {
		return fmt.Errorf("reading the annotation %s: %w", removedAnnotation, err)
	}
	for name, was := range held {
		if is, err := a.liveNamespace(ctx, name); err != nil {
			return err
		} else if is == was && is != "" {
			delete(held, name)
		}
	}
	if len(held) == 0 {
		return nil
	}
	objects := a.metadata.Resource(schema.GroupVersionResource{Group: sc.GroupName, Version: sweepVersion, Resource: resource})
	err = a.edit(ctx, resource, func(crd *unstructured.Unstructured, _ map[string]string) error { return serve(crd, sweepVersion) })
	if err == nil {
		err = awaitServed(ctx, objects)
	}
	for name := range held {
		if err == nil {
			err = purge(ctx, objects.Namespace(name))
		}
	}
	return err
}

func purge(ctx context.Context, objects metadata.ResourceInterface) error {
	all, err := objects.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, obj := range all.Items {
		_, err := objects.Patch(ctx, obj.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if err == nil {
			err = objects.Delete(ctx, obj.Name, metav1.DeleteOptions{})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func awaitServed(ctx context.Context, objects metadata.ResourceInterface) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := objects.List(ctx, metav1.ListOptions{Limit: 1})
		return !apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

func (a catalogAPI) edit(ctx context.Context, resource string, change func(*unstructured.Unstructured, map[string]string) error) error {
	err := backoff.OnConflict(func() error {
		crd, err := a.cluster.Resource(crds).Get(ctx, resource+"."+sc.GroupName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		annotations := map[string]string{}
		maps.Copy(annotations, crd.GetAnnotations())
		if err := change(crd, annotations); err != nil {
			return err
		}
		crd.SetAnnotations(annotations)
		_, err = a.cluster.Resource(crds).Update(ctx, crd, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("changing the API of %s: %w", resource, err)
	}
	return nil
}

// serve has a CRD of one version serve that version, or the same under the name sweepVersion, or nothing.
func serve(crd *unstructured.Unstructured, name string) error {
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	if len(versions) == 0 {
		return fmt.Errorf("%s has no version", crd.GetName())
	}
	stored, _ := versions[0].(map[string]any)
	stored["served"] = stored["name"] == name
	versions = versions[:1]
	if name == sweepVersion {
		twin := maps.Clone(stored)
		twin["name"], twin["served"], twin["storage"] = name, true, false
		versions = append(versions, twin)
	}
	return unstructured.SetNestedSlice(crd.Object, versions, "spec", "versions")
}

// unregister takes one of the platform's own brokers, if one is named, out of the catalog.
func (a catalogAPI) unregister(ctx context.Context, broker string) error {
	if broker == "" {
		return nil
	}
	return client.IgnoreNotFound(a.resource(clusterBrokers).Delete(ctx, broker, metav1.DeleteOptions{}))
}
