package console

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func configState(dc *appsv1.DeploymentConfig) state {
	c := appsutil.GetDeploymentCondition(dc.Status, appsv1.DeploymentProgressing)
	switch {
	case c == nil:
		return state{"idle", "Not rolled out", ""}
	case c.Status == corev1.ConditionFalse:
		return state{"bad", "Rollout failed", c.Message}
	case c.Status == corev1.ConditionUnknown:
		return state{"idle", "Waiting", c.Message}
	case c.Reason != appsutil.NewRcAvailableReason:
		return state{"busy", "Rolling out", c.Message}
	case dc.Status.UnavailableReplicas > 0:
		return state{"busy", "Not all ready", ""}
	case dc.Status.Replicas == 0:
		return state{"idle", "Scaled to zero", ""}
	}
	return state{"good", "Running", ""}
}

type revision struct {
	*corev1.ReplicationController
	Number   int64
	State    state
	Earlier  bool
	Replicas int32
}

// config returns the visit's config with its revisions, newest first, and its pods.
func (v *visit) config() (*appsv1.DeploymentConfig, []revision, []state, error) {
	dc := &appsv1.DeploymentConfig{}
	var controllers corev1.ReplicationControllerList
	var pods corev1.PodList
	if err := v.get(v.name, dc); err != nil {
		return nil, nil, nil, err
	}
	if err := v.list(&controllers, &pods); err != nil {
		return nil, nil, nil, err
	}
	var revisions []revision
	for i := range controllers.Items {
		rc := &controllers.Items[i]
		if !metav1.IsControlledBy(rc, dc) {
			continue
		}
		s := state{"busy", string(appsutil.DeploymentStatusFor(rc)), appsutil.DeploymentStatusReasonFor(rc)}
		if appsutil.IsCompleteDeployment(rc) {
			s.Tone = "good"
		} else if appsutil.IsFailedDeployment(rc) {
			s.Tone = "bad"
		}
		number := appsutil.DeploymentVersionFor(rc)
		revisions = append(revisions, revision{rc, number, s, s.Tone == "good" && number < dc.Status.LatestVersion, *rc.Spec.Replicas})
	}
	sort.Slice(revisions, func(i, j int) bool { return revisions[i].Number > revisions[j].Number })
	return dc, revisions, podStates(pods.Items, labels.SelectorFromSet(labels.Set{appsutil.DeploymentConfigLabel: dc.Name})), nil
}

func (v *visit) configPage() error {
	dc, revisions, pods, err := v.config()
	if err != nil {
		return err
	}
	events, err := v.events(dc)
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "config", dc.Name, struct {
		*appsv1.DeploymentConfig
		State     state
		Revisions []revision
		Pods      []state
		Events    []corev1.Event
	}{dc, configState(dc), revisions, pods, events})
}

func (v *visit) configPath(subresource string) string {
	return path.Join("/apis/apps.openshift.io/v1/namespaces", v.project, "deploymentconfigs", v.name, subresource)
}

// post makes a request whose answer is of another kind than its body.
func (v *visit) post(path string, body, answer runtime.Object) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	result := v.kube.CoreV1().RESTClient().Post().AbsPath(path).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(encoded).Do(v.r.Context())
	if err := result.Error(); err != nil {
		return err
	}
	raw, _ := result.Raw()
	return json.Unmarshal(raw, answer)
}

func (v *visit) configLog() error {
	log, err := v.kube.CoreV1().RESTClient().Get().AbsPath(v.configPath("log")).Param("follow", "true").Param("tailLines", "500").Stream(v.r.Context())
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if err != nil {
		http.Error(v.w, err.Error(), http.StatusBadGateway)
		return nil
	}
	defer func() { _ = log.Close() }()
	_, _ = io.Copy(flushing{v.w}, log) // It ends when either side leaves.
	return nil
}

type flushing struct{ http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.ResponseWriter.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.ResponseWriter).Flush()
}

// changeConfig updates the visit's config, and returns to its page.
func (v *visit) changeConfig(change func(*appsv1.DeploymentConfig) error) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		dc := &appsv1.DeploymentConfig{}
		if err := v.get(v.name, dc); err != nil {
			return err
		}
		if err := change(dc); err != nil {
			return err
		}
		return v.client.Update(v.r.Context(), dc)
	})
	if err != nil {
		return err
	}
	return v.goTo("/projects", v.project, "configs", v.name)
}

func (v *visit) number(field string) (int64, error) {
	n, err := strconv.ParseInt(v.r.PostFormValue(field), 10, 32)
	if err != nil {
		return 0, apierrors.NewBadRequest(field + " must be a whole number")
	}
	return n, nil
}

func (v *visit) scale() error {
	return v.changeConfig(func(dc *appsv1.DeploymentConfig) error {
		n, err := v.number("replicas")
		dc.Spec.Replicas = int32(n)
		return err
	})
}

func (v *visit) rollOut() error {
	if err := v.post(v.configPath("instantiate"), &appsv1.DeploymentRequest{Name: v.name, Latest: true, Force: true}, &appsv1.DeploymentConfig{}); err != nil {
		return err
	}
	return v.goTo("/projects", v.project, "configs", v.name)
}

func (v *visit) rollBack() error {
	return v.changeConfig(func(dc *appsv1.DeploymentConfig) error {
		n, err := v.number("revision")
		if err != nil {
			return err
		}
		*dc = appsv1.DeploymentConfig{}
		return v.post(v.configPath("rollback"), &appsv1.DeploymentConfigRollback{
			Name: v.name, Spec: appsv1.DeploymentConfigRollbackSpec{Revision: n, IncludeTemplate: true},
		}, dc)
	})
}

func (v *visit) setEnv() error {
	variable := corev1.EnvVar{Name: strings.TrimSpace(v.r.PostFormValue("variable")), Value: v.r.PostFormValue("value")}
	return v.changeConfig(func(dc *appsv1.DeploymentConfig) error {
		if dc.Spec.Template == nil {
			return v.notFound()
		}
		for i := range dc.Spec.Template.Spec.Containers {
			c := &dc.Spec.Template.Spec.Containers[i]
			if c.Name != v.r.PostFormValue("container") {
				continue
			}
			named := func(e corev1.EnvVar) bool { return e.Name == variable.Name }
			switch at := slices.IndexFunc(c.Env, named); {
			case v.r.PostFormValue("remove") != "":
				c.Env = slices.DeleteFunc(c.Env, named)
			case at >= 0:
				c.Env[at] = variable
			default:
				c.Env = append(c.Env, variable)
			}
			return nil
		}
		return apierrors.NewBadRequest("the container is no longer in the pod template")
	})
}

func (v *visit) confirmConfigDeletion() error {
	dc, revisions, pods, err := v.config()
	if err != nil {
		return err
	}
	d := deletion{Back: path.Dir(v.r.URL.Path), Gone: []string{"Deployment config " + dc.Name}, Warning: "Its Services, routes, volumes and bindings stay."}
	for _, r := range revisions {
		d.Gone = append(d.Gone, fmt.Sprintf("Revision %d (replication controller %s)", r.Number, r.Name))
	}
	for _, pod := range pods {
		d.Gone = append(d.Gone, "Pod "+pod.Message)
	}
	return v.show(http.StatusOK, "delete", "Delete "+dc.Name+"?", d)
}

func (v *visit) deleteConfig() error {
	dc := &appsv1.DeploymentConfig{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: v.name}}
	if err := v.client.Delete(v.r.Context(), dc); client.IgnoreNotFound(err) != nil {
		return err
	}
	return v.goTo("/projects", v.project)
}
