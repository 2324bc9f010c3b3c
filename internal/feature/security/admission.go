package security

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	projectv1 "github.com/openshift/api/project/v1"
	securityv1 "github.com/openshift/api/security/v1"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/feature/security/constraint"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/object"
)

// WebhookPath is where the platform serves Constraints as an admission webhook.
const WebhookPath = "/webhooks/pods"

// Handle admits a new pod, a change to one, or a session in one.
func (c *Constraints) Handle(ctx context.Context, req admission.Request) admission.Response {
	ns, err := c.Namespace(ctx, req.Namespace)
	if err != nil {
		return refusal(err)
	}
	if ns == nil {
		return admission.Allowed("")
	}

	if req.Operation == admissionv1.Connect {
		if err := c.admitSession(ctx, ns, req); err != nil {
			return refusal(err)
		}
		return admission.Allowed("")
	}

	given, admitted, err := c.admitWrite(ctx, ns, req)
	if err != nil {
		return refusal(err)
	}
	return object.Mutation(given, admitted)
}

func (c *Constraints) admitWrite(ctx context.Context, ns *corev1.Namespace, req admission.Request) (given, admitted *corev1.Pod, err error) {
	var old *corev1.Pod
	err = json.Unmarshal(req.Object.Raw, &given)
	if err == nil && req.Operation == admissionv1.Update {
		err = json.Unmarshal(req.OldObject.Raw, &old)
	}
	if err != nil || given == nil {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf("the request holds no pod: %v", err))
	}

	given.ManagedFields = nil // Half of a small pod, which would be copied and compared for nothing.

	match, err := c.requestOf(ctx, ns, given, req)
	if err != nil {
		return nil, nil, err
	}
	match.Old = old
	chosen, admitted, err := constraint.Match(match)
	if err != nil {
		return nil, nil, forbidden(err)
	}

	// The subresource of ephemeral containers takes no other change.
	if req.SubResource == "" {
		metav1.SetMetaDataAnnotation(&admitted.ObjectMeta, securityv1.ValidatedSCCAnnotation, chosen.Name)
	}
	if old == nil {
		addServiceCA(admitted)
		err = addNodeSelector(admitted, ns)
	}
	return given, admitted, err
}

// admitSession lets into a pod only those who could create one like it.
func (c *Constraints) admitSession(ctx context.Context, ns *corev1.Namespace, req admission.Request) error {
	pod := &corev1.Pod{}
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: req.Name}, pod); err != nil {
		return err
	}

	match, err := c.requestOf(ctx, ns, pod, req)
	if err != nil {
		return err
	}
	if _, _, err := constraint.Match(match); err != nil {
		return forbidden(fmt.Errorf("%s operation is not allowed because the pod's security context exceeds your permissions: %w", req.SubResource, err))
	}
	return nil
}

// requestOf counts the rights of the pod's service account, and of whoever asks. The platform asks
// on behalf of others, so its rights do not count; only its pods for builds get a constraint of their own.
func (c *Constraints) requestOf(ctx context.Context, ns *corev1.Namespace, pod *corev1.Pod, req admission.Request) (constraint.Request, error) {
	own := authz.ServiceAccount(ns.Name, pod.Spec.ServiceAccountName)
	if !slices.Contains(c.PlatformUsers, req.UserInfo.Username) {
		return c.request(ctx, ns, pod, own, &user.DefaultInfo{Name: req.UserInfo.Username, Groups: req.UserInfo.Groups})
	}

	match, err := c.request(ctx, ns, pod, own)
	owner := metav1.GetControllerOf(pod)
	if owner != nil && owner.Kind == "Build" && owner.APIVersion == buildv1.GroupVersion.String() {
		match.Constraints = []*constraint.Constraint{constraint.Build()}
	}
	return match, err
}

// addServiceCA puts the service CA beside the pod's token.
func addServiceCA(pod *corev1.Pod) {
	isServiceCA := func(s corev1.VolumeProjection) bool {
		return s.ConfigMap != nil && s.ConfigMap.Name == project.ServiceCAConfigMap
	}
	for _, volume := range pod.Spec.Volumes {
		token := volume.Projected
		if token == nil || !strings.HasPrefix(volume.Name, "kube-api-access-") || slices.ContainsFunc(token.Sources, isServiceCA) {
			continue
		}
		token.Sources = append(token.Sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: project.ServiceCAConfigMap},
			Items:                []corev1.KeyToPath{{Key: project.ServiceCAKey, Path: project.ServiceCAKey}},
		}})
	}
}

// addNodeSelector keeps a pod on its project's nodes, which `oc adm new-project --node-selector` names.
func addNodeSelector(pod *corev1.Pod, ns *corev1.Namespace) error {
	text := ns.Annotations[projectv1.ProjectNodeSelector]
	selector, err := labels.ConvertSelectorToLabelsMap(text)
	switch {
	case err != nil:
		return forbidden(fmt.Errorf("the project's annotation %s is not a list of KEY=VALUE: %w", projectv1.ProjectNodeSelector, err))
	case labels.Conflicts(selector, pod.Spec.NodeSelector):
		return forbidden(fmt.Errorf("pod node label selector conflicts with its project node label selector %q; change spec.nodeSelector", text))
	case len(selector) > 0:
		pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, selector)
	}
	return nil
}

// forbidden is a verdict on a pod, in exactly the words of err.
func forbidden(err error) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error(),
	}}
}

// refusal passes on an answer that has a status. Any other failure is ours, and worth another try.
func refusal(err error) admission.Response {
	var answer *apierrors.StatusError
	if !errors.As(err, &answer) {
		answer = apierrors.NewServiceUnavailable(fmt.Sprintf("the pod's security context could not be checked; try again: %v", err))
	}
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &answer.ErrStatus}}
}
