// Package metrics serves metrics.k8s.io on the embedded cluster, for `oc adm top` and for autoscalers.
// It asks the kubelet when it is asked itself, so an idle cluster pays nothing for it.
package metrics

import (
	"context"
	"embed"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Manifests holds the roles.
//
//go:embed manifests
var Manifests embed.FS

// Group is metrics.k8s.io/v1beta1, the version that clients and autoscalers ask for.
var Group = &apiserver.Group{Version: metricsv1.SchemeGroupVersion, AddToScheme: metricsv1.AddToScheme, Definitions: definitions}

// Install adds the metrics of pods and nodes to the server.
func Install(server *apiserver.Server, kube kubernetes.Interface) error {
	from := &collector{kube: kube, summaries: map[string]*summary{}}
	return server.Install(Group, map[string]rest.Storage{
		"pods": &storage{
			TableConvertor: table(podUsage), name: "pods", namespaced: true, collect: from.pods,
			empty: &metricsv1.PodMetrics{}, emptyList: &metricsv1.PodMetricsList{},
		},
		"nodes": &storage{
			TableConvertor: table(func(n *metricsv1.NodeMetrics) corev1.ResourceList { return n.Usage }), name: "nodes", collect: from.nodes,
			empty: &metricsv1.NodeMetrics{}, emptyList: &metricsv1.NodeMetricsList{},
		},
	})
}

// storage serves get and list from the objects that collect makes.
type storage struct {
	rest.TableConvertor

	name             string
	namespaced       bool
	empty, emptyList runtime.Object
	collect          func(ctx context.Context, namespace string, selected metav1.ListOptions) ([]runtime.Object, error)
}

func (s *storage) New() runtime.Object     { return s.empty.DeepCopyObject() }
func (s *storage) NewList() runtime.Object { return s.emptyList.DeepCopyObject() }
func (s *storage) NamespaceScoped() bool   { return s.namespaced }
func (*storage) GetSingularName() string   { return "" }
func (*storage) Destroy()                  {}

func (s *storage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
	found, err := s.collect(ctx, request.NamespaceValue(ctx), named)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, apierrors.NewNotFound(metricsv1.Resource(s.name), name)
	}
	return found[0], nil
}

func (s *storage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	var selected metav1.ListOptions
	if options.LabelSelector != nil {
		selected.LabelSelector = options.LabelSelector.String()
	}
	if options.FieldSelector != nil {
		selected.FieldSelector = options.FieldSelector.String()
	}

	found, err := s.collect(ctx, request.NamespaceValue(ctx), selected)
	if err != nil {
		return nil, err
	}
	list := s.NewList()
	return list, meta.SetList(list, found)
}

func table[T apiserver.Object](usage func(T) corev1.ResourceList) rest.TableConvertor {
	column := func(title string, name corev1.ResourceName) apiserver.Column[T] {
		return apiserver.Column[T]{Name: title, Description: "What is in use.", Value: func(obj T) any {
			return new(usage(obj)[name]).String()
		}}
	}
	return apiserver.Table(column("CPU", corev1.ResourceCPU), column("Memory", corev1.ResourceMemory))
}

func podUsage(pod *metricsv1.PodMetrics) corev1.ResourceList {
	var cpu, memory resource.Quantity
	for _, container := range pod.Containers {
		cpu.Add(container.Usage[corev1.ResourceCPU])
		memory.Add(container.Usage[corev1.ResourceMemory])
	}
	return corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}
}
