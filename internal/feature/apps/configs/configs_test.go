package configs_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
)

const minimal = `
metadata: {name: web, namespace: shop}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
`

// config returns the minimal config with the given YAML laid over it, defaulted.
func config(t *testing.T, overlay string) *appsv1.DeploymentConfig {
	t.Helper()
	dc := &appsv1.DeploymentConfig{}
	for _, text := range []string{minimal, overlay} {
		if err := yaml.UnmarshalStrict([]byte(text), dc); err != nil {
			t.Fatal(err)
		}
	}
	configs.SetDefaults(dc)
	return dc
}

func TestSpellingOutTheDefaultsChangesNothing(t *testing.T) {
	spelled := config(t, `
spec:
  selector: {app: web}
  triggers: [{type: ConfigChange}]
  strategy:
    type: Rolling
    activeDeadlineSeconds: 21600
    rollingParams: {maxSurge: 25%, maxUnavailable: 25%, intervalSeconds: 1, updatePeriodSeconds: 1, timeoutSeconds: 600}
  template:
    spec:
      restartPolicy: Always
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      containers:
        - {name: web, image: "web:1", imagePullPolicy: IfNotPresent, terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File}
`)
	if diff := cmp.Diff(spelled, config(t, "{}")); diff != "" {
		t.Error(diff)
	}
	if triggers := config(t, "spec: {triggers: []}").Spec.Triggers; len(triggers) > 0 {
		t.Errorf("an empty list of triggers became %v", triggers)
	}
}

func TestPullPolicy(t *testing.T) {
	for image, want := range map[string]corev1.PullPolicy{
		"web": corev1.PullAlways, "web:latest": corev1.PullAlways, "registry:5000/web": corev1.PullAlways,
		"registry:5000/web:1": corev1.PullIfNotPresent, "web@sha256:00": corev1.PullIfNotPresent, " ": corev1.PullIfNotPresent,
	} {
		dc := config(t, `spec: {template: {spec: {containers: [{image: "`+image+`"}]}}}`)
		if got := dc.Spec.Template.Spec.Containers[0].ImagePullPolicy; got != want {
			t.Errorf("%q is pulled %s, want %s", image, got, want)
		}
	}
}

func TestValidation(t *testing.T) {
	const hook = "spec: {strategy: {rollingParams: {pre: "
	for overlay, want := range map[string]string{
		"{}": "",
		hook + "{failurePolicy: ignore, execNewPod: {command: [x]}}}}}":          "",
		"spec: {strategy: {type: Recreate, rollingParams: {timeoutSeconds: 0}}}": "",
		"metadata: {name: Web}":                                                           "metadata.name",
		"metadata: {name: " + strings.Repeat("w", 62) + "}":                               "metadata.name",
		"spec: {replicas: -1}":                                                            "spec.replicas",
		"spec: {minReadySeconds: 600}":                                                    "spec.minReadySeconds",
		"spec: {template: null}":                                                          "spec.template",
		"spec: {template: {metadata: {labels: null}}}":                                    "spec.selector",
		"spec: {selector: {app: other}}":                                                  "spec.template.metadata.labels",
		"spec: {triggers: [{type: Webhook}]}":                                             "spec.triggers[0].type",
		"spec: {triggers: [{type: ImageChange}]}":                                         "spec.triggers[0].imageChangeParams",
		"spec: {strategy: {type: RollingUpdate}}":                                         "spec.strategy.type",
		"spec: {strategy: {type: Custom}}":                                                "spec.strategy.customParams.image",
		"spec: {strategy: {customParams: {command: [openshift-deploy]}}}":                 "spec.strategy.customParams.image",
		"spec: {strategy: {rollingParams: {maxSurge: 0, maxUnavailable: 0%}}}":            "spec.strategy.rollingParams.maxUnavailable",
		"spec: {strategy: {rollingParams: {maxUnavailable: 101%}}}":                       "spec.strategy.rollingParams.maxUnavailable",
		"spec: {strategy: {rollingParams: {maxSurge: many}}}":                             "spec.strategy.rollingParams.maxSurge",
		"spec: {strategy: {type: Recreate, recreateParams: {timeoutSeconds: 0}}}":         "spec.strategy.recreateParams.timeoutSeconds",
		hook + "{failurePolicy: Abort}}}}":                                                "spec.strategy.rollingParams.pre",
		hook + "{execNewPod: {command: [x]}}}}}":                                          "spec.strategy.rollingParams.pre.failurePolicy",
		hook + "{failurePolicy: Abort, execNewPod: {command: [x], containerName: db}}}}}": "spec.strategy.rollingParams.pre.execNewPod.containerName",
		hook + "{failurePolicy: Abort, tagImages: [{to: {name: 'a/b:c'}}]}}}}":            "spec.strategy.rollingParams.pre.tagImages[0].to.name",
	} {
		var fields []string
		for _, err := range configs.Validate(config(t, overlay)) {
			fields = append(fields, err.Field)
		}
		if got := strings.Join(fields, " "); got != want {
			t.Errorf("%s: errors at %q, want at %q", overlay, got, want)
		}
	}
}

func TestWhatWillNotTakeEffectIsWarnedOf(t *testing.T) {
	if warnings := configs.Warnings(config(t, "{}")); len(warnings) > 0 {
		t.Errorf("the defaults are warned of: %v", warnings)
	}
	for overlay, want := range map[string]string{
		"spec: {strategy: {recreateParams: {mid: {}}}}":                                                        "do not run",
		"spec: {strategy: {rollingParams: {intervalSeconds: 5}}}":                                              "intervalSeconds has no effect",
		"spec: {strategy: {rollingParams: {pre: {failurePolicy: Skip}}}}":                                      "acts as Abort",
		"spec: {strategy: {rollingParams: {pre: {failurePolicy: Abort, execNewPod: {volumes: [data]}}}}}":      `volume "data"`,
		"spec: {triggers: [{type: ImageChange, imageChangeParams: {containerNames: [db], from: {name: db}}}]}": `container "db"`,
	} {
		if got := configs.Warnings(config(t, overlay)); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s: warnings are %q, want one with %q", overlay, got, want)
		}
	}
}

func TestRollingBounds(t *testing.T) {
	for given, want := range map[string]string{
		"{}": "25% 25%", "{maxSurge: 1}": "1 0", "{maxUnavailable: 50%}": "0 50%", "{maxSurge: 2, maxUnavailable: 3}": "2 3",
		"{maxSurge: 0}": "0 25%", "{maxSurge: 0%}": "0% 25%", "{maxUnavailable: 0}": "25% 0",
	} {
		p := config(t, "spec: {strategy: {rollingParams: "+given+"}}").Spec.Strategy.RollingParams
		if got := p.MaxSurge.String() + " " + p.MaxUnavailable.String(); got != want {
			t.Errorf("%s gives the surge and unavailability %s, want %s", given, got, want)
		}
	}
}

func TestAManifestDoesNotUndoATrigger(t *testing.T) {
	for _, c := range []struct {
		name             string
		automatic        bool
		tag, image, want string
	}{
		{"automatic, blank", true, "web:1", " ", "web@1"},
		{"automatic, placeholder", true, "web:1", "placeholder", "web@1"},
		{"automatic, another image", true, "web:1", "other", "web@1"},
		{"automatic, another tag", true, "web:2", "placeholder", "web@1"},
		{"automatic, another tag, blank", true, "web:2", " ", " "},
		{"manual, blank", false, "web:1", "", "web@1"},
		{"manual, placeholder", false, "web:1", "placeholder", "web@1"},
		{"manual, another tag", false, "web:2", "placeholder", "web@1"},
		{"manual, another tag, blank", false, "web:2", " ", "web@1"},
		{"manual, another image", false, "web:1", "other", "other"},
	} {
		write := func(tag, image string, old *appsv1.DeploymentConfig) *appsv1.DeploymentConfig {
			dc := config(t, "spec: {triggers: [{type: ImageChange, imageChangeParams: {containerNames: [web], from: {name: '"+tag+"'}}}]}")
			dc.Spec.Template.Spec.Containers[0].Image, configs.ImageTriggers(dc)[0].Automatic = image, c.automatic
			dc.Status.LatestVersion = 1
			configs.NotePlaceholders(dc, old)
			if old != nil {
				configs.KeepImages(dc, old)
			}
			return dc
		}

		dc := write("web:1", "placeholder", nil)
		configs.Fire(dc, configs.ImageTriggers(dc)[0], "web@1")
		for round := range 2 {
			dc = write(c.tag, c.image, dc)
			if image := dc.Spec.Template.Spec.Containers[0].Image; image != c.want {
				t.Errorf("%s: write %d gives the image %q, want %q", c.name, round+1, image, c.want)
			}
		}
	}
}

func TestAnImageThatIsSetOnPurposeMayEqualThePlaceholder(t *testing.T) {
	old := config(t, "spec: {triggers: [{type: ImageChange, imageChangeParams: {containerNames: [web], from: {name: web}}}]}")
	configs.NotePlaceholders(old, nil)
	configs.Fire(old, configs.ImageTriggers(old)[0], "web@1")

	dc := old.DeepCopy()
	dc.Spec.Template.Spec.Containers[0].Image = "web:1"
	configs.KeepImages(dc, old)
	if image := dc.Spec.Template.Spec.Containers[0].Image; image != "web:1" {
		t.Errorf("the image is %q", image)
	}
}
