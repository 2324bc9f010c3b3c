package buildspec

import (
	"strings"
	"testing"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// configOf returns a valid config with some fields of its spec replaced, as the API would store it.
func configOf(t *testing.T, spec string) *buildv1.BuildConfig {
	t.Helper()
	config := &buildv1.BuildConfig{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	if !strings.Contains(spec, "strategy:") {
		spec += ", strategy: {dockerStrategy: {from: {name: base}}}"
	}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &config.Spec); err != nil {
		t.Fatal(err)
	}

	SetConfigDefaults(config)
	DropIdleTriggers(config)
	return config
}

func TestValidation(t *testing.T) {
	for spec, want := range map[string]string{
		`source: {git: {uri: "git@git.invalid:team/shop.git"}, contextDir: /app}`:                                          "",
		`triggers: [{type: Unknown}, {type: imageChange}], strategy: {type: Docker}`:                                       "",
		`source: {secrets: [{secret: {name: a}, destinationDir: /etc}]}, strategy: {sourceStrategy: {from: {name: base}}}`: "",

		`strategy: {}`: "spec.strategy",
		`strategy: {dockerStrategy: {}, sourceStrategy: {from: {name: base}}}`:                                                      "spec.strategy",
		`strategy: {type: JenkinsPipeline}`:                                                                                         "spec.strategy",
		`strategy: {dockerStrategy: {dockerfilePath: ../Dockerfile}}`:                                                               "spec.strategy.dockerStrategy.dockerfilePath",
		`strategy: {sourceStrategy: {from: {kind: DockerImage, name: "A B"}}}`:                                                      "spec.strategy.sourceStrategy.from.name",
		`strategy: {dockerStrategy: {env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]}}`:                     "spec.strategy.dockerStrategy.env[0].valueFrom",
		`strategy: {dockerStrategy: {volumes: [{name: a, source: {secret: {}}, mounts: [{destinationPath: /x/../.slipway/tmp}]}]}}`: "spec.strategy.dockerStrategy.volumes[0].mounts[0].destinationPath",

		`source: {git: {uri: "https://git.invalid"}, binary: {}}`:                                  "spec.source.binary",
		`source: {git: {uri: "file:///srv/shop"}}`:                                                 "spec.source.git.uri",
		`source: {git: {uri: /srv/shop}}`:                                                          "spec.source.git.uri",
		`source: {binary: {asFile: ../app.jar}}`:                                                   "spec.source.binary.asFile",
		`source: {contextDir: a/../..}`:                                                            "spec.source.contextDir",
		`source: {dockerfile: ` + strings.Repeat("x", maxDockerfile+1) + `}`:                       "spec.source.dockerfile",
		`source: {secrets: [{secret: {name: a}, destinationDir: /etc}]}`:                           "spec.source.secrets[0].destinationDir",
		`source: {images: [{from: {name: a}, paths: [{sourcePath: bin, destinationDir: tools}]}]}`: "spec.source.images[0].paths[0].sourcePath",

		`triggers: [{type: ImageChange}, {type: ImageChange, imageChange: {from: {name: "base:latest"}}}]`: "spec.triggers[1].imageChange.from",
		`triggers: [{type: GitHub, github: {}}]`:                                                           "spec.triggers[0].github",
		`triggers: [{type: GitLab, gitlab: {secret: a, allowEnv: true}}]`:                                  "spec.triggers[0].gitlab.allowEnv",
		`postCommit: {script: a, command: [b]}`:                                                            "spec.postCommit",
		`output: {to: {kind: ImageStreamImage, name: "web@sha256:00"}}`:                                    "spec.output.to.kind spec.output.to.name",
		`runPolicy: Often`:             "spec.runPolicy",
		`completionDeadlineSeconds: 0`: "spec.completionDeadlineSeconds",
		`mountTrustedCA: true`:         "spec.mountTrustedCA",
	} {
		var fields []string
		for _, err := range ValidateConfig(configOf(t, spec)) {
			fields = append(fields, err.Field)
		}
		if got := strings.Join(fields, " "); got != want {
			t.Errorf("%.150s: the errors are on %q, want %q", spec, got, want)
		}
	}
}

func TestEachTriggerFiresOnce(t *testing.T) {
	base := imagestream.Tag{Namespace: "shop", Name: "base:latest"}
	config := configOf(t, `triggers: [{type: ConfigChange}, {type: ImageChange}]`)

	// step returns why a build is due with an image, and then makes it.
	step := func(image string) string {
		images := TagImages{base: image}
		cause := Due(config, images)
		if cause == nil {
			return ""
		}

		build := &buildv1.Build{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{buildv1.BuildNumberAnnotation: string(rune('1' + config.Status.LastVersion))}}}
		Consume(build, config, images)
		if !Record(config, build) || Record(config, build) {
			t.Fatal("the build was not recorded exactly once")
		}
		return cause.Message
	}

	for i, c := range [][2]string{{"", "Build configuration change"}, {"", ""}, {"one", "Image change"}, {"one", ""}, {"", ""}, {"one", ""}, {"two", "Image change"}} {
		if got := step(c[0]); got != c[1] {
			t.Errorf("step %d, with the image %q: the cause is %q, want %q", i, c[0], got, c[1])
		}
	}

	config = configOf(t, `triggers: [{type: ImageChange, imageChange: {paused: true}}]`)
	if got := step("one"); got != "" {
		t.Errorf("a paused trigger fires: %s", got)
	}
	config = configOf(t, `triggers: [{type: ImageChange}], output: {to: {name: base}}`)
	if first, second := step("one"), step("two"); first == "" || second != "" {
		t.Errorf("a config that follows its own output builds for %q, and then for %q", first, second)
	}
}

func TestAReportEndsABuildOnce(t *testing.T) {
	build, start := &buildv1.Build{}, time.Unix(1000, 0)
	SetPhase(build, buildv1.BuildPhaseNew, "", "", start)
	ApplyReport(build, buildjob.Report{}, start)
	ApplyReport(build, buildjob.Report{Done: true, Digest: "sha256:1"}, start.Add(3*time.Second))
	ApplyReport(build, buildjob.Report{Done: true, Failure: &buildjob.Failure{Reason: buildjob.PushFailed}}, start.Add(time.Minute))

	var conditions []string
	for _, c := range build.Status.Conditions {
		conditions = append(conditions, string(c.Type)+"="+string(c.Status))
	}
	status := build.Status
	if strings.Join(conditions, " ") != "New=False Running=False Complete=True" || status.Duration != 3*time.Second || status.Output.To.ImageDigest != "sha256:1" {
		t.Errorf("the status is %+v", status)
	}
}
