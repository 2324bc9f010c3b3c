package template

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

const legacy = `apiVersion: v1
kind: Template
metadata: {name: web}
labels: {template: web}
parameters:
- {name: NAME, required: true, description: What to call it.}
- {name: WEIGHT, value: "1"}
objects:
- {apiVersion: v1, kind: Route, metadata: {name: "${NAME}"}, spec: {to: {weight: "${{WEIGHT}}"}}}
`

const scaledConfig = `- {apiVersion: v1, kind: DeploymentConfig, metadata: {name: "${NAME}"}, spec: {replicas: "${{WEIGHT}}", template: {}}}
- {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {kind: DeploymentConfig, name: "${NAME}"}}}
`

func TestCommands(t *testing.T) {
	env := filepath.Join(t.TempDir(), "prod.env")
	if err := os.WriteFile(env, []byte("\uFEFFNAME=shop\r\nWEIGHT=2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	large := filepath.Join(t.TempDir(), "large.env")
	if err := os.WriteFile(large, []byte("NAME="+strings.Repeat("x", maxValuesFile)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		command           func(cmdutil.Factory, genericiooptions.IOStreams) *cobra.Command
		stdin, args, want string
	}{
		{NewConvert, legacy, "", "apiVersion: template.openshift.io/v1 kind: Template"},
		{NewConvert, legacy + "---\n" + legacy, "", "items: - apiVersion: template.openshift.io/v1"},
		{NewConvert, legacy + scaledConfig, "--to deployment", "kind: Deployment metadata: name: ${NAME} spec: progressDeadlineSeconds: 600 replicas: ${{WEIGHT}}"},
		{NewConvert, legacy + scaledConfig, "--to deployment", "scaleTargetRef: apiVersion: apps/v1 kind: Deployment name: ${NAME}"},
		{NewConvert, legacy, "--to pod", "--to must be deployment"},
		{NewConvert, legacy, "-o json", `"name": "${NAME}"`},
		{NewConvert, legacy, "-o wide", "must be json or yaml"},
		{NewConvert, "# nothing\n", "", "no objects in standard input"},
		{NewConvert, legacy + "\tx: y\n", "", "standard input:10: "},
		{NewProcess, legacy, "NAME=a -l tier=front -o yaml", "route.openshift.io/v1 kind: Route metadata: labels: template: web tier: front name: a spec: to: weight: 1"},
		{NewProcess, legacy, "--param-file " + env + " -p WEIGHT=3 -o yaml", "name: shop spec: to: weight: 3"},
		{NewProcess, legacy, "--param-file " + large, "larger than the limit of 1 MiB"},
		{NewProcess, legacy, "--parameters", "NAME true What to call it. WEIGHT false 1"},
		{NewProcess, legacy, "", "parameter NAME is required"},
		{NewProcess, legacy, "-p NAEM=a", "no parameter NAEM; its parameters are NAME, WEIGHT"},
		{NewProcess, legacy, "-p NAEM=a -p NAME=b --ignore-unknown-parameters -o name", "route.route.openshift.io/b"},
		{NewProcess, strings.Replace(legacy, `"1"`, "1", 1), "", "standard input:1: in this Template, parameters.value must be a string"},
		{NewProcess, "\n{apiVersion: v1, kind: Pod}", "", "standard input:2: this is a Pod"},
	} {
		streams, in, out, _ := genericiooptions.NewTestIOStreams()
		in.WriteString(tc.stdin)
		cmd := tc.command(nil, streams)
		cmd.SetErr(out)
		cmd.SilenceUsage = true
		cmd.SetArgs(strings.Fields("-f - " + tc.args))
		err := cmd.Execute()
		if got := strings.Join(strings.Fields(out.String()), " "); !strings.Contains(got, tc.want) {
			t.Errorf("%s %s: got %s (%v), want %s", cmd.Name(), tc.args, got, err, tc.want)
		}
	}
}

func TestParameterFiles(t *testing.T) {
	got := map[string]string{}
	err := parseValues("f", "# note\n\nA=1=2\nexport B = two words # why\nC='a # b\\n'\nD=\"x\\n\\\"y\\\"\" # why\nE=\nF=pass#word\nG= # none\n", got)
	want := map[string]string{"A": "1=2", "B": "two words", "C": `a # b\n`, "D": "x\n\"y\"", "E": "", "F": "pass#word", "G": ""}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for _, bad := range []string{"A", "=1", `A="open`, `A='a'b`} {
		if err := parseValues("f", "\n"+bad, got); err == nil || !strings.HasPrefix(err.Error(), "f:2: ") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
