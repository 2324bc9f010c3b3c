package cachedpulls

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyKubeletsFrom135AreTrusted(t *testing.T) {
	for kubelet, want := range map[string]bool{"v1.34.9-eks-1": true, "": true, "v1.35.0-rc.1": false, "v1.37.1+k3s1": false} {
		if got := trustsItsCache(corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: kubelet}}}); got != want {
			t.Errorf("%q trusts its cache: %t", kubelet, got)
		}
	}
}

func TestEveryNewUseOfAnImageIsPulled(t *testing.T) {
	running := &corev1.PodSpec{
		InitContainers: []corev1.Container{{Image: "registry.test/init", ImagePullPolicy: corev1.PullNever}},
		Containers: []corev1.Container{
			{Image: "localhost/app:1", ImagePullPolicy: corev1.PullIfNotPresent},
			{Image: "sha256:0123", ImagePullPolicy: corev1.PullIfNotPresent},
			{Image: "registry.test/app", ImagePullPolicy: corev1.PullAlways},
		},
		Volumes: []corev1.Volume{{}, {VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "localhost.test/data"}}}},
	}
	debugged, swapped, updated := running.DeepCopy(), running.DeepCopy(), running.DeepCopy()
	debugged.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Image: "registry.test/debug"}}}
	swapped.Containers[0].Image, updated.Containers[2].Image = "registry.test/other", "registry.test/other"

	for name, test := range map[string]struct {
		pod, old *corev1.PodSpec
		patched  []string
		refused  bool
	}{
		"a new pod": {pod: running, old: &corev1.PodSpec{}, patched: []string{
			"/spec/initContainers/0/imagePullPolicy", "/spec/containers/1/imagePullPolicy", "/spec/volumes/1/image/pullPolicy",
		}},
		"an update of something else":      {pod: running, old: running},
		"an ephemeral container":           {pod: debugged, old: running, patched: []string{"/spec/ephemeralContainers/0/imagePullPolicy"}},
		"a new image that would be pulled": {pod: updated, old: running},
		"a new image that would not":       {pod: swapped, old: running, refused: true},
	} {
		patches, err := alwaysPull(test.pod, test.old)
		var patched []string
		for _, patch := range patches {
			patched = append(patched, patch.Path)
		}
		if !slices.Equal(patched, test.patched) || (err != nil) != test.refused {
			t.Errorf("%s: patched %v, %v", name, patched, err)
		}
	}
}
