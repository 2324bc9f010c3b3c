package constraint

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"pgregory.net/rapid"
)

// sometimes leaves a field unset three times in four, so that some pods are admitted.
func sometimes[T any](t *rapid.T, values ...T) (value T) {
	if rapid.IntRange(0, 3).Draw(t, "set") == 3 {
		value = rapid.SampledFrom(values).Draw(t, "value")
	}
	return value
}

func anyPod(t *rapid.T) *corev1.Pod {
	id := func() *int64 {
		return sometimes(t, new(int64(0)), new(int64(5000)), new(int64(5099)), new(int64(5100)))
	}
	flag := func() *bool { return sometimes(t, new(true), new(false)) }
	seccomp := func() *corev1.SeccompProfile {
		return sometimes(t, SeccompProfile("runtime/default"), SeccompProfile("unconfined"), SeccompProfile("localhost/x"))
	}
	selinux := func() *corev1.SELinuxOptions {
		return sometimes(t, &corev1.SELinuxOptions{Level: ranges.Level}, &corev1.SELinuxOptions{Level: ranges.Level, Type: "spc_t"})
	}
	containers := func(name string) []corev1.Container {
		return []corev1.Container{{Name: name, Ports: sometimes(t, nil, []corev1.ContainerPort{{HostPort: 80}}), SecurityContext: sometimes(t, &corev1.SecurityContext{
			RunAsUser: id(), RunAsNonRoot: sometimes(t, new(true)), Privileged: flag(), AllowPrivilegeEscalation: flag(), SeccompProfile: seccomp(), SELinuxOptions: selinux(),
			Capabilities: sometimes(t, &corev1.Capabilities{Add: []corev1.Capability{"NET_BIND_SERVICE"}}, &corev1.Capabilities{Add: []corev1.Capability{"SYS_ADMIN"}}),
		})}}
	}

	return &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: containers("init"), Containers: containers("app"), HostNetwork: sometimes(t, false, true), HostPID: sometimes(t, false, true),
		SecurityContext: &corev1.PodSecurityContext{RunAsUser: id(), FSGroup: id(), SeccompProfile: seccomp(), SELinuxOptions: selinux()},
		Volumes: sometimes(t, []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}},
			[]corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}),
	}}
}

// follow makes the changes that a refusal ends with.
func follow(t *rapid.T, pod *corev1.Pod, refusal error) *corev1.Pod {
	_, advice, _ := strings.Cut(refusal.Error(), "To be admitted by ")
	var operations []string
	for _, change := range regexp.MustCompile(`remove (\w+ from )?([^ ,]+)`).FindAllStringSubmatch(advice, -1) {
		operations = append(operations, fmt.Sprintf(`{"op": "remove", "path": "/%s"}`, strings.NewReplacer(".", "/", "[", "/", "]", "").Replace(change[2])))
	}

	changed := &corev1.Pod{}
	document, _ := json.Marshal(pod)
	patch, err := jsonpatch.DecodePatch([]byte("[" + strings.Join(operations, ",") + "]"))
	if err == nil {
		document, err = patch.Apply(document)
	}
	if err == nil {
		err = json.Unmarshal(document, changed)
	}
	if err != nil {
		t.Fatalf("following %q: %v", advice, err)
	}
	return changed
}

func TestPropertiesOfMatching(t *testing.T) {
	all := stock(t)
	standards, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}

	rapid.Check(t, func(t *rapid.T) {
		pod := anyPod(t)
		grant := all[rapid.IntRange(0, len(all)-1).Draw(t, "granted")].Name
		request, untouched := Request{Pod: pod, Ranges: ranges, Constraints: all, Usable: granted(grant)}, pod.DeepCopy()

		chosen, admitted, err := Match(request)
		if !equality.Semantic.DeepEqual(pod, untouched) {
			t.Fatal("matching changed its input")
		}
		if err != nil {
			request.Pod = follow(t, pod, err)
			if chosen, admitted, err = Match(request); err != nil {
				t.Fatalf("after its advice was followed: %v", err)
			}
		}
		if !request.Usable(chosen) {
			t.Fatalf("%s was not granted", chosen.Name)
		}

		// Kubernetes' own checks are an independent judge of what a constraint lets through.
		// They also object to a pod's UID that every container overrides, which OpenShift does not.
		judged := admitted.DeepCopy()
		if !slices.ContainsFunc(containersOf(judged), func(c container) bool { return c.SecurityContext == nil || c.SecurityContext.RunAsUser == nil }) {
			judged.Spec.SecurityContext.RunAsUser = nil
		}
		level := psa.LevelVersion{Level: Level(chosen, ranges), Version: psa.LatestVersion()}
		if verdict := policy.AggregateCheckResults(standards.EvaluatePod(level, &judged.ObjectMeta, &judged.Spec)); !verdict.Allowed {
			t.Fatalf("%s admitted a pod beyond %s: %s", chosen.Name, level, verdict.ForbiddenDetail())
		}

		shuffled := request
		shuffled.Constraints = slices.Clone(all)
		slices.Reverse(shuffled.Constraints)
		if again, _, _ := Match(shuffled); again != chosen {
			t.Fatalf("the order of the list changed the choice from %s", chosen.Name)
		}

		request.Pod, request.Old = admitted, admitted
		if _, updated, err := Match(request); err != nil || !equality.Semantic.DeepEqual(updated, admitted) {
			t.Fatalf("an update that changes nothing gives %v, %v", updated, err)
		}

		request.Pod, request.Old, request.Constraints = admitted, nil, []*Constraint{chosen}
		if _, twice, err := Match(request); err != nil || !equality.Semantic.DeepEqual(twice, admitted) {
			t.Fatalf("defaulting again gives %v, %v", twice, err)
		}
	})
}

func TestALegacyProjectsPodsAreNeverChanged(t *testing.T) {
	all := append(stock(t), Legacy(psa.LevelPrivileged))
	rapid.Check(t, func(t *rapid.T) {
		pod := anyPod(t)
		_, admitted, err := Match(Request{Pod: pod, Ranges: ranges, Constraints: all, Usable: granted("*")})
		if err != nil || !equality.Semantic.DeepEqual(pod, admitted) {
			t.Fatalf("got %v, %v", admitted, err)
		}
	})
}
