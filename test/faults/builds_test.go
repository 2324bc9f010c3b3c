package faults

import (
	"fmt"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds"
	"github.com/slipway-project/slipway/internal/feature/builds/builderimage"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/feature/builds/disk"
)

const buildConfig = `
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web}
spec:
  serviceAccount: default
  successfulBuildsHistoryLimit: 1
  source: {dockerfile: FROM base}
  strategy: {dockerStrategy: {from: {name: "base:latest"}}}
  triggers: [{type: ConfigChange}, {type: ImageChange}]
`

// baseStream only refers to its image, so nothing is imported.
func baseStream(image string) string {
	return fmt.Sprintf(`
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: base}
spec: {tags: [{name: latest, reference: true, from: {kind: DockerImage, name: %q}}]}
`, image)
}

// triggeredBuilds makes a config with two triggers, which must build once, and then moves its base, which must build once more.
// The harness holds the numbers of builds and pods to those of the clean run.
func triggeredBuilds(r *run) script {
	built := func(name, image string) step {
		return step{name: name, apply: baseStream(image) + "---" + buildConfig, tells: []string{"BuildCompleted"}, settled: []string{
			"config: has built " + image, "latest build: Complete, from " + image, "pod: Succeeded",
		}}
	}

	return script{
		a: built("a", "base.invalid/base:1"), b: built("b", "base.invalid/base:2"),
		remove: step{name: "remove", delete: buildConfig + "---" + baseStream("base.invalid/base:1")},
		start: func(p *process) error {
			return builds.AddControllers(p.ctx, p.manager, builds.Options{
				Events: p.events.For("build-controller"), Uploads: disk.Uploads(r.t.TempDir()), Cache: disk.NewCache(r.t.TempDir()),
				Images: func(string) (builderimage.Names, error) {
					return builderimage.Names{Gate: "localhost/gate", Build: "localhost/build"}, nil
				},
				RegistryCA: func() ([]byte, error) { return nil, nil },
			})
		},
		tend:     endBuildPods,
		describe: describeBuilds,
	}
}

// endBuildPods plays the kubelet, and a gate that could not reach the platform and so left its report with the kubelet.
func endBuildPods(v *view) {
	for _, pod := range list(v, &corev1.PodList{}).Items {
		if pod.Status.Phase != corev1.PodPending {
			continue
		}

		pod.Status.Phase = corev1.PodSucceeded
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: buildjob.GateContainer, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: `{"Done": true}`}},
		}}
		_ = v.Client.Status().Update(v.ctx, &pod) // It is tried again on the next call.
	}
}

func describeBuilds(v *view) {
	latest := int64(-1)
	for _, config := range list(v, &buildv1.BuildConfigList{}).Items {
		latest = config.Status.LastVersion
		for _, trigger := range config.Status.ImageChangeTriggers {
			v.say("config: has built %s", trigger.LastTriggeredImageID)
		}
	}

	for _, build := range list(v, &buildv1.BuildList{}).Items {
		name := build.Name
		if buildspec.Number(&build) == latest {
			name = "latest build"
		}
		v.say("%s: %s, from %s", name, build.Status.Phase, buildspec.From(&build))
	}

	for _, pod := range list(v, &corev1.PodList{}).Items {
		v.say("pod: %s", pod.Status.Phase)
	}
	for _, ticket := range list(v, &corev1.SecretList{}, client.InNamespace(v.namespace), client.HasLabels{buildv1.BuildLabel}).Items {
		v.say("ticket %s", ticket.Name)
	}
}
