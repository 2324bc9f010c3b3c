package console

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/slipway-project/slipway/internal/console/topology"
)

// logLines is how much of a log's past is shown.
const logLines = 1000

type containerView struct {
	corev1.Container
	Status corev1.ContainerStatus
	Init   bool
}

func containersOf(pod *corev1.Pod) []containerView {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	var views []containerView
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		view := containerView{Container: c, Init: i < len(pod.Spec.InitContainers)}
		if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }); at >= 0 {
			view.Status = statuses[at]
		}
		views = append(views, view)
	}
	return views
}

// thisContainer returns the visit's pod, and the container that the request names. The default is one that
// has failed and is not ready, or else the pod's own default.
func (v *visit) thisContainer() (*corev1.Pod, containerView, error) {
	pod := &corev1.Pod{}
	if err := v.get(v.name, pod); err != nil {
		return nil, containerView{}, err
	}

	containers, failing := containersOf(pod), ""
	if i := slices.IndexFunc(containers, func(c containerView) bool {
		return !c.Status.Ready && (c.Status.RestartCount > 0 || topology.ContainerState(c.Status).IsBad())
	}); i >= 0 {
		failing = containers[i].Name
	}
	for _, name := range []string{cmp.Or(v.r.Form.Get("container"), failing), pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name} {
		if i := slices.IndexFunc(containers, func(c containerView) bool { return c.Name == name }); i >= 0 {
			return pod, containers[i], nil
		}
		if v.r.Form.Get("container") != "" {
			break
		}
	}
	return nil, containerView{}, v.notFound()
}

func (v *visit) podPage() error {
	pod, chosen, err := v.thisContainer()
	if err != nil {
		return err
	}
	_, apps, err := v.survey()
	if err != nil {
		return err
	}
	data := struct {
		topology.Pod
		// App is nil for a pod that is its own app, or that belongs to a build or a hook.
		App        *topology.App
		Containers []containerView
		Chosen     containerView
		Previous   bool
		Events     []corev1.Event
	}{Pod: topology.PodOf(pod, time.Now()), Containers: containersOf(pod), Chosen: chosen, Previous: v.r.Form.Has("previous")}

	for _, a := range apps {
		if a.Kind != topology.Pods && slices.ContainsFunc(a.Pods, func(p topology.Pod) bool { return p.UID == pod.UID }) {
			data.App = a
		}
	}
	if data.Events, err = v.events(pod); err != nil {
		return err
	}
	return v.show("pod", v.name, data)
}

func (v *visit) podLog() (io.ReadCloser, error) {
	_, container, err := v.thisContainer()
	if err != nil {
		return nil, err
	}
	previous := v.r.Form.Has("previous")
	options := &corev1.PodLogOptions{Container: container.Name, Follow: !previous, Previous: previous, TailLines: new(int64(logLines))}
	return v.kube.CoreV1().Pods(v.project).GetLogs(v.name, options).Stream(v.ctx())
}

// podUsage answers with the pod's latest measurement, summed over its containers. The API keeps no earlier ones,
// so the browser collects them.
func (v *visit) podUsage() error {
	var metrics metricsv1beta1.PodMetrics
	address := v.apiPath(metricsv1beta1.SchemeGroupVersion, "pods", "")
	if err := v.decode(v.api().Get().AbsPath(address), &metrics); err != nil {
		http.Error(v.w, err.Error(), statusOf(err))
		return nil
	}

	sample := struct {
		Time       int64   `json:"time"`
		Millicores float64 `json:"cpu"`
		Bytes      int64   `json:"memory"`
	}{Time: metrics.Timestamp.UnixMilli()}
	for _, c := range metrics.Containers {
		sample.Millicores += c.Usage.Cpu().AsApproximateFloat64() * 1000
		sample.Bytes += c.Usage.Memory().Value()
	}
	v.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(v.w).Encode(sample)
}
