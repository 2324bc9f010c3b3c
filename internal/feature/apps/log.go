package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"sort"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

const (
	// logPoll is how often a log that is waiting for something looks again.
	logPoll = 250 * time.Millisecond
	// logTimeout is how long a log waits for its revision to be made.
	logTimeout = time.Minute
)

// logREST serves deploymentconfigs/log: the app's log once a revision is running, and until then,
// or if it fails, the story of its rollout.
type logREST struct {
	apiserver.Virtual[*appsv1.DeploymentLog]
	configs *store
	cluster client.Reader
	kube    kubernetes.Interface
}

var (
	_ rest.GetterWithOptions = logREST{}
	_ rest.StorageMetadata   = logREST{}
)

func (logREST) ProducesMIMETypes(string) []string { return []string{"text/plain"} }

func (logREST) ProducesObject(string) any { return "" }

func (logREST) NewGetOptions() (runtime.Object, bool, string) {
	return &appsv1.DeploymentLogOptions{}, false, ""
}

func (r logREST) Get(ctx context.Context, name string, options runtime.Object) (runtime.Object, error) {
	opts, ok := options.(*appsv1.DeploymentLogOptions)
	if !ok {
		return nil, fmt.Errorf("unexpected log options %T", options)
	}
	if err := checkLogOptions(opts); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	revision, err := r.revision(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	if revision.Complete() {
		pod, err := r.appPod(ctx, revision)
		if err != nil {
			return nil, err
		}
		if pod != nil {
			podOpts := podLogOptions(opts)
			podOpts.Container = cmp.Or(opts.Container, pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
			return logStream(r.kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, podOpts).Stream), nil
		}
	}
	return logStream((&rolloutLog{kube: r.kube, revision: revision, opts: opts}).open), nil
}

// revision returns the revision whose log is asked for. A change that was made just now may not
// have its revision yet.
func (r logREST) revision(ctx context.Context, name string, opts *appsv1.DeploymentLogOptions) (*rollout.Revision, error) {
	var dc *appsv1.DeploymentConfig
	deadline := time.Now().Add(logTimeout)
	err := wait.PollUntilContextCancel(ctx, logPoll, true, func(ctx context.Context) (done bool, err error) {
		if dc, err = r.configs.Read(ctx, name); err != nil {
			return false, err
		}
		observed := dc.Status.ObservedGeneration >= dc.Generation
		return observed || dc.DeletionTimestamp != nil || opts.NoWait || time.Now().After(deadline), usable(dc)
	})
	if err != nil {
		return nil, err
	}

	controllers, err := listControllers(ctx, r.cluster, dc)
	if err != nil {
		return nil, err
	}
	return pickRevision(dc, rollout.History(dc, controllers), opts)
}

func pickRevision(dc *appsv1.DeploymentConfig, history []*rollout.Revision, opts *appsv1.DeploymentLogOptions) (*rollout.Revision, error) {
	number := dc.Status.LatestVersion
	switch {
	case opts.Version != nil:
		number = *opts.Version
	case opts.Previous:
		number--
	}
	if i := slices.IndexFunc(history, func(r *rollout.Revision) bool { return r.Number == number }); i >= 0 {
		return history[i], nil
	}
	problem := fmt.Sprintf("deployment config %q has no such revision; %s", dc.Name, describeHistory(history))
	if c := appsutil.GetDeploymentCondition(dc.Status, appsv1.DeploymentProgressing); c != nil && number == dc.Status.LatestVersion {
		problem = fmt.Sprintf("deployment config %q has no log yet: %s", dc.Name, c.Message)
	}
	return nil, apierrors.NewBadRequest(problem)
}

// appPod returns the pod of a revision that has the most to tell, or nil if it has none.
func (r logREST) appPod(ctx context.Context, revision *rollout.Revision) (*corev1.Pod, error) {
	var list corev1.PodList
	if err := r.cluster.List(ctx, &list, client.InNamespace(revision.Namespace), client.MatchingLabels(revision.Spec.Selector)); err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", revision.Name, err)
	}
	var pods podutils.ByLogging
	for i := range list.Items {
		if pod := &list.Items[i]; metav1.IsControlledBy(pod, revision) && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	if len(pods) == 0 {
		return nil, nil
	}
	sort.Sort(pods)
	return pods[0], nil
}

func checkLogOptions(o *appsv1.DeploymentLogOptions) error {
	below := func(n *int64, least int64) bool { return n != nil && *n < least }
	switch {
	case o.Version != nil && o.Previous:
		return errors.New("version and previous cannot be given together")
	case o.SinceSeconds != nil && o.SinceTime != nil:
		return errors.New("sinceSeconds and sinceTime cannot be given together")
	case below(o.Version, 1), below(o.SinceSeconds, 1), below(o.LimitBytes, 1), below(o.TailLines, 0):
		return errors.New("version, sinceSeconds and limitBytes must be at least 1, and tailLines at least 0")
	}
	return nil
}

func podLogOptions(o *appsv1.DeploymentLogOptions) *corev1.PodLogOptions {
	return &corev1.PodLogOptions{
		Follow: o.Follow, SinceSeconds: o.SinceSeconds, SinceTime: o.SinceTime,
		Timestamps: o.Timestamps, TailLines: o.TailLines, LimitBytes: o.LimitBytes,
	}
}

// addLogOptions teaches a scheme to read DeploymentLogOptions from a query.
func addLogOptions(scheme *runtime.Scheme) error {
	return scheme.AddConversionFunc((*url.Values)(nil), (*appsv1.DeploymentLogOptions)(nil), func(from, to any, scope conversion.Scope) error {
		query, isQuery := from.(*url.Values)
		o, isOptions := to.(*appsv1.DeploymentLogOptions)
		if !isQuery || !isOptions {
			return fmt.Errorf("cannot convert %T to %T", from, to)
		}
		var errs []error
		for name, values := range *query {
			var err error
			switch name {
			case "container":
				err = runtime.Convert_Slice_string_To_string(&values, &o.Container, scope)
			case "follow":
				err = runtime.Convert_Slice_string_To_bool(&values, &o.Follow, scope)
			case "previous":
				err = runtime.Convert_Slice_string_To_bool(&values, &o.Previous, scope)
			case "timestamps":
				err = runtime.Convert_Slice_string_To_bool(&values, &o.Timestamps, scope)
			case "nowait":
				err = runtime.Convert_Slice_string_To_bool(&values, &o.NoWait, scope)
			case "sinceSeconds":
				err = runtime.Convert_Slice_string_To_Pointer_int64(&values, &o.SinceSeconds, scope)
			case "tailLines":
				err = runtime.Convert_Slice_string_To_Pointer_int64(&values, &o.TailLines, scope)
			case "limitBytes":
				err = runtime.Convert_Slice_string_To_Pointer_int64(&values, &o.LimitBytes, scope)
			case "version":
				err = runtime.Convert_Slice_string_To_Pointer_int64(&values, &o.Version, scope)
			case "sinceTime":
				err = metav1.Convert_Slice_string_To_Pointer_v1_Time(&values, &o.SinceTime, scope)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
		return errors.Join(errs...)
	})
}

// logStream is a response that the server copies to the client as it comes.
type logStream func(context.Context) (io.ReadCloser, error)

var _ rest.ResourceStreamer = logStream(nil)

func (logStream) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (s logStream) DeepCopyObject() runtime.Object { return s }

func (s logStream) InputStream(ctx context.Context, _, _ string) (io.ReadCloser, bool, string, error) {
	stream, err := s(ctx)
	return stream, true, "text/plain", err
}
