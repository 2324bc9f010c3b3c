package install

import (
	"context"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apply"
	"github.com/slipway-project/slipway/internal/kube/scheme"
)

// Cluster is a cluster to install on.
type Cluster struct {
	client client.Client
	kube   kubernetes.Interface
	owner  Owner
}

// An Owner is a field manager. Each leaves the others' fields alone.
type Owner string

const (
	// Installer is an administrator who applies the platform's manifests.
	Installer Owner = "slipway-install"
	// Upkeeper is a platform in pods. An upgrade must not take away the CA bundles that it adds.
	Upkeeper Owner = "slipway-upkeep"
)

// Connect returns the cluster that a config reaches.
func Connect(config *rest.Config, owner Owner) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler, config.WarningHandlerWithContext = -1, rest.NoWarnings{}, rest.NoWarnings{}
	c, err := client.New(config, client.Options{Scheme: scheme.All()})
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	kube, err := kubernetes.NewForConfig(config)
	return &Cluster{client: c, kube: kube, owner: owner}, err
}

// Apply brings the objects to the state of their manifests, stage by stage,
// whoever has changed them since. It writes nothing where nothing differs.
func (c *Cluster) Apply(ctx context.Context, objects []Object) error {
	for stage := Definitions; stage <= Content; stage++ {
		if err := apply.Each(ctx, Only(objects, stage), "applying", c.apply); err != nil {
			return err
		}
		if err := apply.Each(ctx, Only(objects, stage), "waiting for", c.established); err != nil {
			return err
		}
	}
	return nil
}

// live returns the cluster's version of obj.
func (c *Cluster) live(ctx context.Context, obj Object) (Object, error) {
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(obj.GroupVersionKind())
	return found, c.client.Get(ctx, client.ObjectKeyFromObject(obj), found)
}

func (c *Cluster) apply(ctx context.Context, obj Object) error {
	found := &metav1.PartialObjectMetadata{}
	found.SetGroupVersionKind(obj.GroupVersionKind())
	switch err := c.client.Get(ctx, client.ObjectKeyFromObject(obj), found); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case found.DeletionTimestamp != nil:
		return apply.NotYet("it is still being deleted")
	case obj.GetAnnotations()[CreateOnly] == "true" || found.Annotations[HeldAnnotation] == "true":
		return nil
	}
	return apply.Force(ctx, c.client, string(c.owner), obj)
}

func (c *Cluster) established(ctx context.Context, obj Object) error {
	if obj.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := c.client.Get(ctx, client.ObjectKeyFromObject(obj), &crd); err != nil {
		return err
	}
	if names := apihelpers.FindCRDCondition(&crd, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
		return fmt.Errorf("its names are taken: %s", names.Message)
	}
	if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
		return apply.NotYet("it is not established")
	}
	return nil
}
