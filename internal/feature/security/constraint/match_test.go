package constraint

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/yaml"
)

var ranges = Ranges{UIDs: securityv1.IDRange{Min: 5000, Max: 5099}, Groups: []securityv1.IDRange{{Min: 5000, Max: 5099}}, Level: "s0:c2,c1"}

func stock(t *testing.T) []*Constraint {
	content, err := os.ReadFile("../manifests/constraints.yaml")
	if err != nil {
		t.Fatal(err)
	}

	var all []*Constraint
	for document := range strings.SplitSeq(string(content), "\n---\n") {
		all = append(all, decode[Constraint](t, document))
	}
	return all
}

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	decoded := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

// podWith returns a pod with some fields of its spec, and of its container's security context.
func podWith(t *testing.T, spec, context string) *corev1.Pod {
	return decode[corev1.Pod](t, fmt.Sprintf("metadata: {namespace: shop}\nspec: {containers: [{name: c, securityContext: {%s}}], %s}", context, spec))
}

// granted lets someone use restricted-v2, and these.
func granted(names ...string) func(*Constraint) bool {
	return func(c *Constraint) bool {
		return c.Name == "restricted-v2" || slices.Contains(names, c.Name) || slices.Contains(names, "*")
	}
}

func TestTheStockConstraintsHaveOpenShiftsOrderAndLevels(t *testing.T) {
	var got []string
	for _, c := range slices.SortedFunc(slices.Values(stock(t)), byPreference) {
		got = append(got, fmt.Sprint(c.Name, "=", Level(c, ranges)))
	}

	want := "anyuid=baseline restricted-v2=restricted restricted=baseline nonroot-v2=restricted nonroot=baseline hostmount-anyuid=privileged " +
		"hostnetwork-v2=privileged hostnetwork=privileged hostaccess=privileged privileged=privileged"
	if strings.Join(got, " ") != want {
		t.Errorf("got %v\nwant %s", got, want)
	}
}

func TestWhichConstraintAdmitsAPod(t *testing.T) {
	for _, c := range []struct{ grant, spec, context, want string }{
		{"", "", "", "restricted-v2"},
		{"", "", "runAsUser: 5099, capabilities: {add: [NET_BIND_SERVICE]}", "restricted-v2"},
		{"", "securityContext: {supplementalGroups: [7], seLinuxOptions: {level: 's0:c1,c2'}}", "runAsGroup: 7", "restricted-v2"},
		{"", "securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: '0'}]}", "", "restricted-v2"},
		{"*", "", "", "anyuid"},
		{"*", "", "seccompProfile: {type: RuntimeDefault}", "restricted-v2"},
		{"*", "", "privileged: true", "privileged"},
		{"*", "hostNetwork: true", "", "hostnetwork-v2"},
		{"*", "hostPID: true", "", "hostaccess"},
		{"*", "volumes: [{name: v, hostPath: {path: /}}]", "", "hostmount-anyuid"},
		{"privileged", "", "", "restricted-v2"},
		{"nonroot-v2", "", "runAsUser: 1001", "nonroot-v2"},
		{"restricted", "", "allowPrivilegeEscalation: true", "restricted"},
	} {
		chosen, _, err := Match(Request{Pod: podWith(t, c.spec, c.context), Ranges: ranges, Constraints: stock(t), Usable: granted(c.grant)})
		if err != nil || chosen.Name != c.want {
			t.Errorf("%+v: got %v, %v", c, chosen, err)
		}
	}
}

func TestRestrictedFillsInWhatIsOpen(t *testing.T) {
	_, pod, err := Match(Request{Pod: podWith(t, "", ""), Ranges: ranges, Constraints: stock(t), Usable: granted()})
	want := podWith(t, "securityContext: {fsGroup: 5000, seLinuxOptions: {level: 's0:c2,c1'}, seccompProfile: {type: RuntimeDefault}}",
		"runAsUser: 5000, runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}")
	if err != nil || pod.String() != want.String() {
		t.Errorf("got %v, %v\nwant %v", pod, err, want)
	}
}

func TestARefusalStartsWithOpenShiftsWordsAndEndsWithTheChange(t *testing.T) {
	const container = "spec.containers[0].securityContext"
	for _, c := range []struct{ spec, context, reason, grant, change string }{
		{"", "runAsUser: 0", ".containers[0].runAsUser: Invalid value: 0: must be in the ranges: [5000, 5099]", "anyuid", container + ".runAsUser"},
		{"securityContext: {runAsUser: 5100}", "", "must be in the ranges", "nonroot-v2", "spec.securityContext.runAsUser"},
		{"securityContext: {runAsUser: 1}", "runAsUser: 2", "Invalid value: 2", "nonroot-v2", container + ".runAsUser, and remove spec.securityContext.runAsUser"},
		{"securityContext: {fsGroup: 5001}", "", "5001 is not an allowed group", "nonroot-v2", "spec.securityContext.fsGroup"},
		{"", "privileged: true", "Privileged containers are not allowed", "privileged", container + ".privileged"},
		{"", "capabilities: {add: [NET_ADMIN]}", "capability may not be added", "privileged", "NET_ADMIN from " + container + ".capabilities.add"},
		{"", "seccompProfile: {type: Unconfined}", "unconfined is not an allowed seccomp profile", "privileged", container + ".seccompProfile"},
		{"", "seLinuxOptions: {type: spc_t}", "seLinuxOptions.type", "privileged", container + ".seLinuxOptions"},
		{"hostNetwork: true", "", "Host network is not allowed to be used", "hostnetwork-v2", "spec.hostNetwork"},
		{"volumes: [{name: v, nfs: {server: s, path: /}}]", "", "nfs volumes are not allowed to be used", "hostmount-anyuid", "spec.volumes[0]"},
		{"securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}", "", "unsafe sysctl", "privileged", "spec.securityContext.sysctls[0]"},
	} {
		_, _, err := Match(Request{Pod: podWith(t, c.spec, c.context), Ranges: ranges, Constraints: stock(t), Usable: granted()})
		got := fmt.Sprint(err)
		start := `unable to validate against any security context constraint: [provider "anyuid": Forbidden: not usable by user or serviceaccount, provider restricted-v2: `
		end := fmt.Sprintf("add-scc-to-user %s -z default -n shop`. To be admitted by restricted-v2, remove %s", c.grant, c.change)
		if !strings.HasPrefix(got, start) || !strings.Contains(got, c.reason) || !strings.HasSuffix(got, end) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestARequiredConstraintIsTheOnlyOneTried(t *testing.T) {
	for _, c := range []struct{ required, grant, want string }{
		{"restricted-v2", "*", "restricted-v2"}, {"anyuid", "", "not usable"}, {"absent", "*", "does not exist"}, {BuildName, "*", "does not exist"},
	} {
		pod := podWith(t, "", "")
		pod.Annotations = map[string]string{securityv1.RequiredSCCAnnotation: c.required}
		chosen, _, err := Match(Request{Pod: pod, Ranges: ranges, Constraints: stock(t), Usable: granted(c.grant)})
		if err == nil && chosen.Name != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, %v", c, chosen, err)
		}
	}
}

func TestAnUpdateDefaultsOnlyNewEphemeralContainers(t *testing.T) {
	request := Request{Pod: podWith(t, "", ""), Ranges: ranges, Constraints: stock(t), Usable: granted()}
	_, restricted, _ := Match(request)
	debug := func(old *corev1.Pod, context string) (*corev1.Pod, error) {
		request.Old, request.Pod = old, old.DeepCopy()
		request.Pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{*decode[corev1.EphemeralContainer](t, "{name: d, securityContext: {"+context+"}}")}
		_, pod, err := Match(request)
		return pod, err
	}

	if pod, err := debug(restricted, ""); err != nil || *pod.Spec.EphemeralContainers[0].SecurityContext.RunAsUser != 5000 {
		t.Errorf("a plain container gives %v, %v", pod, err)
	}
	if _, err := debug(restricted, "runAsUser: 0"); !strings.HasSuffix(fmt.Sprint(err), "remove spec.ephemeralContainers[0].securityContext.runAsUser") {
		t.Errorf("root gives %v", err)
	}
	if _, err := debug(podWith(t, "", ""), ""); !strings.Contains(fmt.Sprint(err), "runAsUser: Required value") {
		t.Errorf("a pod that runs as its image's user gives %v", err)
	}
}

func TestBuiltInConstraintsStopAtTheHost(t *testing.T) {
	const claim, hostPath = "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]", "volumes: [{name: v, hostPath: {path: /}}]"
	for _, c := range []struct {
		by       *Constraint
		spec     string
		admitted bool
	}{
		{Build(), "", true}, {Build(), claim, false}, {Build(), hostPath, false}, {Build(), "hostNetwork: true", false},
		{Legacy(psa.LevelBaseline), claim, true}, {Legacy(psa.LevelBaseline), hostPath, false}, {Legacy(psa.LevelPrivileged), hostPath, true},
	} {
		pod := podWith(t, c.spec, "runAsUser: 0, capabilities: {add: [CHOWN]}")
		if _, _, err := Match(Request{Pod: pod, Ranges: ranges, Constraints: []*Constraint{c.by}, Usable: granted("*")}); (err == nil) != c.admitted {
			t.Errorf("%s with %q: %v", c.by.Name, c.spec, err)
		}
	}
}
