package instance

import (
	"context"
	"fmt"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	templatev1 "github.com/openshift/api/template/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// workload has the fields of all the kinds that can be waited for.
type workload struct {
	Metadata struct {
		Generation int64 `json:"generation"`
	} `json:"metadata"`
	Spec struct {
		Replicas int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Phase              string             `json:"phase"`
		Message            string             `json:"message"`
		ReadyReplicas      int64              `json:"readyReplicas"`
		Conditions         []metav1.Condition `json:"conditions"`
		Ingress            []struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"ingress"`
	} `json:"status"`
}

// readiness says whether an object is ready, or else why it never will be.
type readiness func(*workload) (ready bool, failure string)

var (
	buildKind       = schema.GroupKind{Group: buildv1.GroupName, Kind: "Build"}
	buildConfigKind = schema.GroupKind{Group: buildv1.GroupName, Kind: "BuildConfig"}
)

// A BuildConfig is judged by its latest build.
var checks = map[schema.GroupKind]readiness{
	buildKind:                           built,
	buildConfigKind:                     built,
	{Group: "apps", Kind: "Deployment"}: rolledOut("NewReplicaSetAvailable"),
	{Group: "apps.openshift.io", Kind: "DeploymentConfig"}: rolledOut("NewReplicationControllerAvailable"),
	{Group: "apps", Kind: "StatefulSet"}: func(w *workload) (bool, string) {
		return w.current() && w.Status.ReadyReplicas >= w.Spec.Replicas, ""
	},
	{Group: "batch", Kind: "Job"}: func(w *workload) (bool, string) {
		return meta.IsStatusConditionTrue(w.Status.Conditions, "Complete"), failure(w.Status.Conditions, "Failed", metav1.ConditionTrue)
	},
	{Group: "route.openshift.io", Kind: "Route"}: func(w *workload) (ready bool, why string) {
		for _, ingress := range w.Status.Ingress {
			if meta.IsStatusConditionTrue(ingress.Conditions, "Admitted") {
				return true, ""
			}
			why = failure(ingress.Conditions, "Admitted", metav1.ConditionFalse)
		}
		return false, why
	},
}

func (w *workload) current() bool { return w.Status.ObservedGeneration >= w.Metadata.Generation }

func rolledOut(reason string) readiness {
	return func(w *workload) (bool, string) {
		progressing := meta.FindStatusCondition(w.Status.Conditions, "Progressing")
		if !w.current() || progressing == nil {
			return false, ""
		}
		available := w.Spec.Replicas == 0 || meta.IsStatusConditionTrue(w.Status.Conditions, "Available")
		return progressing.Reason == reason && available, failure(w.Status.Conditions, "Progressing", metav1.ConditionFalse)
	}
}

func built(w *workload) (bool, string) {
	switch phase := buildv1.BuildPhase(w.Status.Phase); phase {
	case buildv1.BuildPhaseFailed, buildv1.BuildPhaseError, buildv1.BuildPhaseCancelled:
		return false, strings.TrimSuffix(w.Status.Phase+": "+w.Status.Message, ": ")
	default:
		return phase == buildv1.BuildPhaseComplete, ""
	}
}

// latestBuild returns a config's latest build, or the config itself while it has none.
func (p *pass) latestBuild(ctx context.Context, config *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	version, _, _ := unstructured.NestedInt64(config.Object, "status", "lastVersion")
	if version == 0 {
		return config, nil
	}

	build := &unstructured.Unstructured{}
	build.SetGroupVersionKind(buildKind.WithVersion(buildv1.GroupVersion.Version))
	err := p.requester.Get(ctx, client.ObjectKey{Namespace: config.GetNamespace(), Name: fmt.Sprintf("%s-%d", config.GetName(), version)}, build)
	if err != nil {
		return config, client.IgnoreNotFound(err)
	}
	return build, nil
}

func failure(conditions []metav1.Condition, kind string, when metav1.ConditionStatus) string {
	c := meta.FindStatusCondition(conditions, kind)
	if c == nil || c.Status != when {
		return ""
	}
	return c.Reason + ": " + c.Message
}

// unready names the objects that are to be waited for and are not ready yet.
func (p *pass) unready(ctx context.Context) (string, error) {
	var waiting []string
	for _, made := range p.ti.Status.Objects {
		obj := stub(made.Ref)
		check := checks[obj.GroupVersionKind().GroupKind()]
		if check == nil {
			continue
		}
		if err := p.requester.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			if err = fmt.Errorf("checking on %s: %w", describe(obj), err); backoff.Refused(err) {
				return "", final{err}
			}
			return "", err
		}
		if obj.GetAnnotations()[templatev1.WaitForReadyAnnotation] != "true" {
			continue
		}

		if obj.GroupVersionKind().GroupKind() == buildConfigKind {
			var err error
			if obj, err = p.latestBuild(ctx, obj); err != nil {
				return "", fmt.Errorf("checking on the builds of %s: %w", describe(obj), err)
			}
		}
		switch ready, err := judge(obj, check); {
		case err != nil:
			return "", final{err}
		case !ready:
			waiting = append(waiting, describe(obj))
		}
	}
	return strings.Join(waiting, ", "), nil
}

func judge(obj *unstructured.Unstructured, check readiness) (bool, error) {
	var w workload
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &w); err != nil {
		return false, fmt.Errorf("reading the status of %s: %w", describe(obj), err)
	}
	ready, why := check(&w)
	if why != "" {
		return false, fmt.Errorf("%s failed: %s", describe(obj), why)
	}
	return ready, nil
}
