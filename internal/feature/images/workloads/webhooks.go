package workloads

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/feature/images/pullsecret"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// Webhooks returns the handlers that the manifests name, by path.
func (r *Resolver) Webhooks() map[string]http.Handler {
	return map[string]http.Handler{
		"/webhooks/images/resolve":     &admission.Webhook{Handler: admission.HandlerFunc(r.resolve)},
		"/webhooks/images/credentials": &admission.Webhook{Handler: admission.HandlerFunc(r.credentials)},
	}
}

func (r *Resolver) decode(req admission.Request, raw []byte) (client.Object, error) {
	empty, err := r.Client.Scheme().New(schema.GroupVersionKind(req.Kind))
	obj, ok := empty.(client.Object)
	if !ok || len(raw) == 0 {
		return nil, err
	}
	err = json.Unmarshal(raw, obj)
	obj.SetNamespace(req.Namespace)
	return obj, err
}

// resolve sets images as a workload is written, so that no revision has a blank or stale one.
// Admission comes after field management, so the images stay with whoever applied the manifest.
func (r *Resolver) resolve(ctx context.Context, req admission.Request) admission.Response {
	obj, err := r.decode(req, req.Object.Raw)
	old, oldErr := r.decode(req, req.OldObject.Raw)
	if err := errors.Join(err, oldErr); err != nil || obj == nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("reading the %s: %w", req.Kind.Kind, cmp.Or(err, io.ErrUnexpectedEOF)))
	}
	before := obj.DeepCopyObject()

	var warnings, problems []string
	followsTriggers := slices.ContainsFunc(triggerKinds, func(kind client.Object) bool { return reflect.TypeOf(kind) == reflect.TypeOf(obj) })
	if followsTriggers {
		warnings = keepImages(obj, old)
	}
	err = r.applyLocalNames(ctx, obj, old)
	if err == nil && followsTriggers {
		problems, err = r.applyTriggers(ctx, obj)
	}
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("image streams could not be consulted; try again: %w", err))
	}

	return object.Mutation(before, obj).WithWarnings(slices.Concat(warnings, problems)...)
}

// credentials gives a pod the pull Secret of its service account. Made on
// demand, the Secret cannot come too late for the pod of a new account.
func (r *Resolver) credentials(ctx context.Context, req admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(req.Object.Raw, pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return admission.Allowed("") // It may not refer to Secrets.
	}
	account := types.NamespacedName{Namespace: req.Namespace, Name: cmp.Or(pod.Spec.ServiceAccountName, "default")}
	if req.DryRun == nil || !*req.DryRun {
		if err := pullsecret.Ensure(ctx, r.Client, account); err != nil {
			return admission.Errored(http.StatusInternalServerError, fmt.Errorf("making the pod's credentials for the registry: %w", err))
		}
	}
	before, secret := pod.DeepCopy(), corev1.LocalObjectReference{Name: pullsecret.Name(account.Name)}
	if !slices.Contains(pod.Spec.ImagePullSecrets, secret) {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, secret)
	}
	return object.Mutation(before, pod)
}
