package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apply"
)

var oldestKubernetes = version.MajorMinor(1, 34)

// checkManageable holds for installing and for uninstalling.
func (c *Cluster) checkManageable(ctx context.Context) error {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
	}}
	review, err := c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("reaching the cluster: %w", err)
	}
	if !review.Status.Allowed {
		return errors.New("this needs a cluster administrator; choose another kubeconfig or context")
	}
	service, err := c.kube.CoreV1().Services(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if err == nil && service.Spec.Type == corev1.ServiceTypeExternalName {
		return errors.New("`slipway up` runs the platform on this cluster; choose another with --context, or start one with `slipway up --bare`")
	}
	return client.IgnoreNotFound(err)
}

func (c *Cluster) preflight(ctx context.Context, plan []Object, storage Storage) error {
	if err := c.checkKubernetes(ctx); err != nil {
		return err
	}
	if err := c.checkAPIsAreFree(ctx, plan); err != nil {
		return err
	}
	return c.checkStorage(ctx, storage)
}

func (c *Cluster) checkKubernetes(ctx context.Context) error {
	groups, err := c.kube.Discovery().ServerGroups()
	if err != nil {
		return fmt.Errorf("reading the cluster's APIs: %w", err)
	}
	// Every OpenShift has this group, and Slipway does not.
	if slices.ContainsFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == "security.internal.openshift.io" }) {
		return errors.New("this is an OpenShift cluster (it serves security.internal.openshift.io), whose own APIs Slipway would replace")
	}
	info, err := c.kube.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("reading the cluster's version: %w", err)
	}
	if found, err := version.ParseGeneric(info.GitVersion); err != nil || found.LessThan(oldestKubernetes) {
		return fmt.Errorf("the cluster runs Kubernetes %s; Slipway needs %s or later", info.GitVersion, oldestKubernetes)
	}
	auth, err := c.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && auth.Data["requestheader-client-ca-file"] == "" {
		return errors.New("the cluster has no aggregation layer; give kube-apiserver its --requestheader and --proxy-client flags")
	}
	return err
}

// checkAPIsAreFree refuses to take an API, and with it its objects, from other software.
func (c *Cluster) checkAPIsAreFree(ctx context.Context, plan []Object) error {
	services := &unstructured.UnstructuredList{}
	services.SetGroupVersionKind(apiServiceKind)
	if err := c.client.List(ctx, services); err != nil {
		return fmt.Errorf("listing APIServices: %w", err)
	}
	crds, err := c.list(ctx, crdKind)
	if err != nil {
		return err
	}
	groups, names := map[string]bool{}, map[string]bool{}
	for _, obj := range plan {
		if kind := obj.GroupVersionKind(); kind == apiServiceKind || kind == crdKind {
			_, group, _ := strings.Cut(obj.GetName(), ".")
			groups[group], names[obj.GetName()] = true, true
		}
	}
	var taken []string
	for _, service := range services.Items {
		_, group, _ := strings.Cut(service.GetName(), ".")
		backend, _, _ := unstructured.NestedMap(service.Object, "spec", "service")
		if !installed(&service) && (names[service.GetName()] || groups[group] && backend != nil) {
			taken = append(taken, "APIService "+service.GetName())
		}
	}
	for _, crd := range crds {
		if !installed(crd) && names[crd.GetName()] {
			taken = append(taken, apply.Describe(crd))
		}
	}
	if len(taken) > 0 {
		return fmt.Errorf("other software serves APIs that Slipway would: %s; remove it first", strings.Join(taken, ", "))
	}
	return nil
}

func (c *Cluster) checkStorage(ctx context.Context, storage Storage) error {
	if _, err := c.kube.CoreV1().PersistentVolumeClaims(Namespace).Get(ctx, dataClaim, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	classes, err := c.kube.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing storage classes: %w", err)
	}
	wanted := storage.StorageClassName
	switch {
	case slices.ContainsFunc(classes.Items, func(class storagev1.StorageClass) bool {
		return class.Name == wanted || wanted == "" && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}):
		return nil
	case wanted == "":
		return errors.New("the registry needs a volume, and the cluster has no default storage class; name one in registry.storage.storageClassName")
	}
	return fmt.Errorf("registry.storage.storageClassName: the cluster has no storage class %q", wanted)
}
