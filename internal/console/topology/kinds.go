package topology

import (
	"cmp"
	"slices"
	"time"

	ocapps "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	deploymentutil "k8s.io/kubectl/pkg/util/deployment"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Kind is a kind of workload.
type Kind struct {
	// Path is for addresses, Noun for people, and Resource for the API.
	Path, Noun, Resource string
	// Editable is true if a change of the pod template reaches new pods.
	Editable bool
	// Restart labels the button that starts new pods, if there is one.
	Restart string
	empty   client.Object
}

// New returns an empty object of the kind.
func (k *Kind) New() client.Object { return k.empty.DeepCopyObject().(client.Object) }

// The kinds of app.
var (
	Configs      = &Kind{"configs", "Deployment config", "deploymentconfigs.apps.openshift.io", true, "Roll out again", &ocapps.DeploymentConfig{}}
	Deployments  = &Kind{"deployments", "Deployment", "deployments.apps", true, "Roll out again", &appsv1.Deployment{}}
	StatefulSets = &Kind{"statefulsets", "Stateful set", "statefulsets.apps", true, "Roll out again", &appsv1.StatefulSet{}}
	DaemonSets   = &Kind{"daemonsets", "Daemon set", "daemonsets.apps", true, "Roll out again", &appsv1.DaemonSet{}}
	CronJobs     = &Kind{"cronjobs", "Cron job", "cronjobs.batch", true, "Run now", &batchv1.CronJob{}}
	Jobs         = &Kind{"jobs", "Job", "jobs.batch", false, "", &batchv1.Job{}}
	ReplicaSets  = &Kind{"replicasets", "Replica set", "replicasets.apps", false, "", &appsv1.ReplicaSet{}}
	Controllers  = &Kind{"controllers", "Replication controller", "replicationcontrollers", false, "", &corev1.ReplicationController{}}
	Pods         = &Kind{"pods", "Pod", "pods", false, "", &corev1.Pod{}}

	// Managed are the kinds that manage pods.
	Managed = []*Kind{Configs, Deployments, StatefulSets, DaemonSets, CronJobs, Jobs, ReplicaSets, Controllers}
)

var (
	paused    = Notice{"Rollouts are paused, so changes wait.", "resume", "Resume"}
	suspended = Notice{"The schedule is suspended.", "resume", "Resume"}
	pinned    = Notice{"New images do not roll out by themselves, as after a rollback.", "follow", "Follow new images"}
	onDelete  = Notice{Text: "The update strategy is OnDelete, so a change reaches a pod only when you delete that pod."}
	untried   = Notice{"This config has changes that are not rolled out, because it has no trigger for them.", "rollout", "Roll out now"}
)

// AppOf returns a workload as an app, with all that the object itself tells.
func AppOf(obj client.Object, now time.Time) *App {
	a := &App{Object: obj}
	switch o := obj.(type) {
	case *ocapps.DeploymentConfig:
		a.describeConfig(o)
	case *appsv1.Deployment:
		a.describeDeployment(o)
	case *appsv1.StatefulSet:
		a.scaled(StatefulSets, &o.Spec.Template, o.Spec.Replicas, o.Status.AvailableReplicas)
		a.updating(string(o.Spec.UpdateStrategy.Type), o.Status.ObservedGeneration, o.Status.UpdatedReplicas < o.Status.Replicas)
	case *appsv1.DaemonSet:
		a.scaled(DaemonSets, &o.Spec.Template, &o.Status.DesiredNumberScheduled, o.Status.NumberAvailable)
		if a.Replicas = nil; a.Wanted == 0 {
			a.State = Idle("No node fits", "")
		}
		a.updating(string(o.Spec.UpdateStrategy.Type), o.Status.ObservedGeneration, o.Status.UpdatedNumberScheduled < o.Status.CurrentNumberScheduled)
	case *appsv1.ReplicaSet:
		a.scaled(ReplicaSets, &o.Spec.Template, o.Spec.Replicas, o.Status.AvailableReplicas)
	case *corev1.ReplicationController:
		a.scaled(Controllers, o.Spec.Template, o.Spec.Replicas, o.Status.AvailableReplicas)
	case *batchv1.Job:
		a.Kind, a.Template, a.State = Jobs, &o.Spec.Template, jobState(o)
	case *batchv1.CronJob:
		a.Kind, a.Template, a.Detail, a.State = CronJobs, &o.Spec.JobTemplate.Spec.Template, o.Spec.Schedule, Idle("Scheduled", "")
		if o.Spec.Suspend != nil && *o.Spec.Suspend {
			a.State, a.Notices = Idle("Suspended", ""), []Notice{suspended}
		}
	case *corev1.Pod:
		a.Kind, a.Template, a.State = Pods, &corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}, podState(o, now)
	}

	if slices.ContainsFunc(triggersOf(obj), func(t imageTrigger) bool { return t.paused }) {
		a.Notices = append(a.Notices, pinned)
	}
	return a
}

// scaled describes an app that keeps a number of pods, as it is with no rollout under way.
func (a *App) scaled(kind *Kind, template *corev1.PodTemplateSpec, replicas *int32, available int32) {
	a.Kind, a.Template, a.Replicas = kind, cmp.Or(template, &corev1.PodTemplateSpec{}), cmp.Or(replicas, new(int32(1)))
	a.Wanted, a.Available = *a.Replicas, available

	switch {
	case a.Available < a.Wanted:
		a.State = Busy("Not all ready", "")
	case a.Wanted == 0:
		a.State = Idle("Scaled to zero", "")
	default:
		a.State = Good("Running", "")
	}
}

func (a *App) updating(strategy string, observed int64, hasOldPods bool) {
	switch a.Detail = strategy; {
	case strategy == string(appsv1.OnDeleteStatefulSetStrategyType) && hasOldPods:
		a.Notices = append(a.Notices, onDelete)
	case observed < a.GetGeneration() || hasOldPods:
		a.State = Busy("Rolling out", "")
	}
}

func (a *App) describeConfig(dc *ocapps.DeploymentConfig) {
	a.scaled(Configs, dc.Spec.Template, &dc.Spec.Replicas, dc.Status.AvailableReplicas)
	a.Detail, a.Revision = string(dc.Spec.Strategy.Type), dc.Status.LatestVersion
	if dc.Spec.Paused {
		a.Notices = append(a.Notices, paused)
	}

	switch c := appsutil.GetDeploymentCondition(dc.Status, ocapps.DeploymentProgressing); {
	case c == nil:
		a.State = Idle("Not rolled out", "")
	case c.Status == corev1.ConditionFalse:
		a.State = Bad("Rollout failed", c.Message)
	case c.Status == corev1.ConditionUnknown:
		a.State = Idle("Waiting", c.Message)
	case c.Reason != appsutil.NewRcAvailableReason:
		a.State = Busy("Rolling out", c.Message)
	}
}

func (a *App) describeDeployment(d *appsv1.Deployment) {
	a.scaled(Deployments, &d.Spec.Template, d.Spec.Replicas, d.Status.AvailableReplicas)
	a.Detail, a.Revision = string(d.Spec.Strategy.Type), revisionOf(d)
	if d.Spec.Paused {
		a.Notices = append(a.Notices, paused)
	} else {
		a.updating(a.Detail, d.Status.ObservedGeneration, d.Status.UpdatedReplicas < d.Status.Replicas)
	}

	if c := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing); c != nil && c.Status == corev1.ConditionFalse {
		a.State = Bad("Rollout failed", c.Message)
	}
}

func jobState(job *batchv1.Job) State {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return Good("Complete", "")
		case c.Type == batchv1.JobFailed:
			return Bad("Failed", c.Message)
		case c.Type == batchv1.JobSuspended:
			return Idle("Suspended", "")
		}
	}
	return Busy("Running", "")
}
