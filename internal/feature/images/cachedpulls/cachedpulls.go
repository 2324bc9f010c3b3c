// Package cachedpulls keeps a pod from running a private image only because its node already has it.
//
// From Kubernetes 1.35 the kubelet checks a pod's credentials for such an image itself. While the cluster
// has an older node, pods are made to pull every time, which has the image's registry check them.
package cachedpulls

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Path is the one that the manifests name.
const Path = "/webhooks/cached-pulls"

// Manifests are for a platform in pods: the embedded node is never old.
//
//go:embed manifests
var Manifests embed.FS

var firstThatChecks = version.MajorMinor(1, 35)

// Webhook admits pods.
type Webhook struct{ Nodes client.Reader }

// Handle implements admission.Handler.
func (w Webhook) Handle(ctx context.Context, req admission.Request) admission.Response {
	var nodes corev1.NodeList
	if err := w.Nodes.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("reading the nodes' versions: %w", err))
	}
	if !slices.ContainsFunc(nodes.Items, trustsItsCache) {
		return admission.Allowed("")
	}

	var pod, old corev1.Pod
	if err := json.Unmarshal(req.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if req.Operation == admissionv1.Update {
		if err := json.Unmarshal(req.OldObject.Raw, &old); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
	}

	patches, err := alwaysPull(&pod.Spec, &old.Spec)
	if err != nil {
		return admission.Denied(err.Error())
	}
	return admission.Patched("", patches...)
}

func trustsItsCache(node corev1.Node) bool {
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	return err != nil || kubelet.LessThan(firstThatChecks)
}

// use is a place where a pod names an image.
type use struct {
	// field is the path of its pull policy.
	field, image string
	policy       corev1.PullPolicy
}

func uses(pod *corev1.PodSpec) (all []use) {
	add := func(list string, i int, image string, policy corev1.PullPolicy) {
		all = append(all, use{fmt.Sprintf("/spec/%s/%d/imagePullPolicy", list, i), image, policy})
	}
	for i, c := range pod.InitContainers {
		add("initContainers", i, c.Image, c.ImagePullPolicy)
	}
	for i, c := range pod.Containers {
		add("containers", i, c.Image, c.ImagePullPolicy)
	}
	for i, c := range pod.EphemeralContainers {
		add("ephemeralContainers", i, c.Image, c.ImagePullPolicy)
	}

	for i, volume := range pod.Volumes {
		if volume.Image != nil {
			all = append(all, use{fmt.Sprintf("/spec/volumes/%d/image/pullPolicy", i), volume.Image.Reference, volume.Image.PullPolicy})
		}
	}
	return all
}

// alwaysPull returns the patches for each image that pod names and old does not.
// An image under localhost/ was put on the node by its administrator, and has no registry to ask.
func alwaysPull(pod, old *corev1.PodSpec) (patches []jsonpatch.Operation, err error) {
	before := uses(old)
	for _, u := range uses(pod) {
		i := slices.IndexFunc(before, func(earlier use) bool { return earlier.field == u.field })
		switch {
		case u.policy == corev1.PullAlways || strings.HasPrefix(u.image, "localhost/"):
		case i < 0:
			patches = append(patches, jsonpatch.NewOperation("add", u.field, corev1.PullAlways))
		case before[i].image != u.image: // Its policy can no longer be changed.
			return nil, fmt.Errorf("while a node is older than Kubernetes %s, a pod's image can be changed only if its imagePullPolicy is Always; replace the pod to run %s", firstThatChecks, u.image)
		}
	}
	return patches, nil
}
