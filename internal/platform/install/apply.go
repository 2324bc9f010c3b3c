package install

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	parallelism = 8
	// patience is how long one object may wait for what it depends on.
	patience = 2 * time.Minute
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
	// Supervisor applies the objects of the embedded node.
	Supervisor Owner = "slipway-up"
)

// Connect returns the cluster that a config reaches.
func Connect(config *rest.Config, owner Owner) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler, config.WarningHandlerWithContext = -1, rest.NoWarnings{}, rest.NoWarnings{}
	c, err := client.New(config, client.Options{})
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
		if err := each(ctx, Only(objects, stage), "applying", c.apply); err != nil {
			return err
		}
		if err := each(ctx, Only(objects, stage), "waiting for", c.established); err != nil {
			return err
		}
	}
	return nil
}

// each does something to all objects at once, trying again while the cluster is not ready for it.
func each(ctx context.Context, objects []Object, doing string, do func(context.Context, Object) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for _, obj := range objects {
		group.Go(func() error {
			if err := persist(ctx, patience, func(ctx context.Context) error { return do(ctx, obj) }); err != nil {
				return fmt.Errorf("%s %s: %w", doing, describe(obj), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// persist calls try until it succeeds or fails for good. When time runs out it returns the last reason.
func persist(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	deadline := time.Now().Add(limit)
	for delay := 20 * time.Millisecond; ; delay = min(delay*3/2, time.Second) {
		err := try(ctx)
		if err == nil || !passing(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; stopped waiting: %w", err, context.Cause(ctx))
		case <-time.After(delay):
		}
	}
}

// passing reports whether err may go away by itself.
func passing(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.HasStatusCause(err, "NamespaceTerminating") ||
		utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) ||
		strings.Contains(err.Error(), "not yet ready to handle request") // A new API server's admission calls this Forbidden.
}

// notYet is a reason to wait.
func notYet(format string, args ...any) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf(format, args...))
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
		return notYet("it is still being deleted")
	case obj.GetAnnotations()[CreateOnly] == "true" || found.Annotations[HeldAnnotation] == "true":
		return nil
	}
	return c.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj.DeepCopy()), client.FieldOwner(c.owner), client.ForceOwnership)
}

func (c *Cluster) established(ctx context.Context, obj Object) error {
	if obj.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	found, err := c.live(ctx, obj)
	if err != nil {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &crd); err != nil {
		return err
	}
	if names := apihelpers.FindCRDCondition(&crd, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
		return fmt.Errorf("its names are taken: %s", names.Message)
	}
	if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
		return notYet("it is not established")
	}
	return nil
}
