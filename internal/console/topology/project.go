package topology

import (
	"cmp"
	"slices"
	"time"

	ocapps "github.com/openshift/api/apps/v1"
	buildv1 "github.com/openshift/api/build/v1"
	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// A Project is the objects of one namespace.
type Project struct {
	Configs      ocapps.DeploymentConfigList
	Deployments  appsv1.DeploymentList
	StatefulSets appsv1.StatefulSetList
	DaemonSets   appsv1.DaemonSetList
	CronJobs     batchv1.CronJobList
	Jobs         batchv1.JobList
	ReplicaSets  appsv1.ReplicaSetList
	Controllers  corev1.ReplicationControllerList
	Pods         corev1.PodList

	Services          corev1.ServiceList
	Routes            routev1.RouteList
	BuildConfigs      buildv1.BuildConfigList
	Builds            buildv1.BuildList
	Instances         sc.ServiceInstanceList
	Bindings          sc.ServiceBindingList
	TemplateInstances templatev1.TemplateInstanceList
}

// Lists returns the lists for the caller to fill.
func (p *Project) Lists() []client.ObjectList {
	return append(p.workloadLists(), &p.Services, &p.Routes, &p.BuildConfigs, &p.Builds, &p.Instances, &p.Bindings, &p.TemplateInstances)
}

func (p *Project) workloadLists() []client.ObjectList {
	return []client.ObjectList{&p.Configs, &p.Deployments, &p.StatefulSets, &p.DaemonSets, &p.CronJobs, &p.Jobs, &p.ReplicaSets, &p.Controllers, &p.Pods}
}

// Apps returns the project's apps by name, the servers of its ordered services among them.
// A pod belongs to the app that controls it, whatever selectors it matches.
func (p *Project) Apps(now time.Time) []*App {
	roots, controlled := p.tree()
	links := p.links()

	var apps []*App
	for _, root := range roots {
		a := AppOf(root, now)
		a.addRevisions(controlled[root.GetUID()])
		a.addPods(root, controlled, now)
		slices.SortStableFunc(a.Pods, func(x, y Pod) int { return y.CreationTimestamp.Compare(x.CreationTimestamp.Time) })
		links.connect(a)
		a.explain()
		apps = append(apps, a)
	}
	slices.SortStableFunc(apps, func(a, b *App) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return apps
}

// tree returns the workloads that no other controls, and what each workload controls.
func (p *Project) tree() (roots []client.Object, controlled map[types.UID][]client.Object) {
	controlled = map[types.UID][]client.Object{}
	for _, list := range p.workloadLists() {
		_ = meta.EachListItem(list, func(item runtime.Object) error { // They are lists, and this returns no error.
			obj := item.(client.Object)
			switch owner := metav1.GetControllerOfNoCopy(obj); {
			case obj.GetLabels()[ocapps.DeployerPodForDeploymentLabel] != "": // A hook's output is in its rollout's log.
			case owner != nil && hasPage(owner):
				controlled[owner.UID] = append(controlled[owner.UID], obj)
			default:
				roots = append(roots, obj)
			}
			return nil
		})
	}
	return roots, controlled
}

// hasPage reports whether an owner is shown itself. What an operator's own kinds control is shown in their place.
func hasPage(owner *metav1.OwnerReference) bool {
	switch owner.APIVersion {
	case "v1":
		return owner.Kind == "ReplicationController"
	case "apps/v1", "batch/v1", ocapps.GroupVersion.String(), buildv1.GroupVersion.String():
		return true
	}
	return false
}

// addPods cannot meet a circle, since it starts at an object with no controller and each has at most one.
func (a *App) addPods(obj client.Object, controlled map[types.UID][]client.Object, now time.Time) {
	if pod, isPod := obj.(*corev1.Pod); isPod {
		a.Pods = append(a.Pods, PodOf(pod, now))
	}
	for _, child := range controlled[obj.GetUID()] {
		a.addPods(child, controlled, now)
	}
}
