package sandbox

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
)

const (
	// MaxValues limits, in bytes of JSON, a set of parameters or credentials. Three of them have to fit
	// into one argument of a Linux process.
	MaxValues = 40 << 10

	nodeTimeout = 10 * time.Second
	logLines    = 25
	maxLogRead  = 1 << 20
)

// podKey is that of a sandbox's pod, and of the Secret and the ConfigMap in which the bundle leaves its results.
func podKey(box *record.Sandbox) client.ObjectKey {
	return client.ObjectKey{Namespace: box.Namespace, Name: box.Pod}
}

// Pod returns a sandbox's pod, or nil.
func (s Sandboxes) Pod(ctx context.Context, box *record.Sandbox) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := s.Client.Get(ctx, podKey(box), pod); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

// Results are what a bundle has left for the broker.
type Results struct {
	// Credentials are nil if it left none, or if they are Unusable.
	Credentials map[string]any
	Unusable    error
	State       map[string]string
}

// Results reads what the bundle has written so far.
func (s Sandboxes) Results(ctx context.Context, box *record.Sandbox) (Results, error) {
	r := Results{Credentials: box.Credentials}
	secret, state := &corev1.Secret{}, &corev1.ConfigMap{}
	switch err := s.Client.Get(ctx, podKey(box), secret); {
	case err == nil:
		r.Credentials, r.Unusable = decodeCredentials(secret.Data["fields"])
	case !apierrors.IsNotFound(err):
		return r, err
	}

	err := s.Client.Get(ctx, podKey(box), state)
	r.State = state.Data
	return r, client.IgnoreNotFound(err)
}

func decodeCredentials(data []byte) (credentials map[string]any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if len(data) > MaxValues || decoder.Decode(&credentials) != nil || credentials == nil {
		return nil, fmt.Errorf("the bundle's credentials are not a JSON object of at most %d KiB", MaxValues>>10)
	}
	return credentials, nil
}

// Collect asks a running bundle of runtime 1 for its credentials, and returns nil if it has none yet.
func (s Sandboxes) Collect(ctx context.Context, box *record.Sandbox) map[string]any {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	request := s.Kube.CoreV1().RESTClient().Post().Namespace(box.Namespace).Resource("pods").Name(box.Pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: container, Command: []string{"broker-bind-creds"}, Stdout: true}, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(s.Config, http.MethodPost, request.URL())
	if err != nil {
		return nil
	}
	from, to := io.Pipe()
	// The error is of no use: the container may end, and kill the command, as soon as that has printed.
	go func() {
		_ = to.CloseWithError(executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: to}))
	}()
	output, _ := io.ReadAll(io.LimitReader(from, 2*MaxValues))
	_ = from.Close()
	data, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(output)), ""))
	credentials, _ := decodeCredentials(data)
	return credentials
}

// Log returns the last lines of the bundle's log, or "" if they cannot be had.
func (s Sandboxes) Log(ctx context.Context, box *record.Sandbox) string {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(logLines)), LimitBytes: new(int64(maxLogRead))}
	log, err := s.Kube.CoreV1().Pods(box.Namespace).GetLogs(box.Pod, options).DoRaw(ctx)
	if err != nil {
		return ""
	}
	return string(log)
}
