// Package cli runs transcripts of the command line against a real cluster without a node.
package cli

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// TestTranscripts gives each file in testdata the administrator's kubeconfig, the name
// of a project to make in $PROJECT, a broker at $BROKER, and the manifests in $MANIFESTS.
func TestTranscripts(t *testing.T) {
	c := cluster(t)
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) { startPods(ctx, c.Client) }, 200*time.Millisecond)
	allowLoopback(t, c.Client)
	kubeconfig, err := os.ReadFile(c.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:      "testdata",
		Deadline: time.Now().Add(5 * testcluster.Patience),
		Setup: func(env *testscript.Env) error {
			project := "test-" + rand.String(8)
			env.Setenv("PROJECT", project)
			env.Setenv("MANIFESTS", filepath.Join(testcluster.Root(), "test", "cli", "testdata"))
			env.Setenv("SLIPWAY", testcluster.Binary("slipway"))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("KUBECONFIG", filepath.Join(env.WorkDir, "kubeconfig"))
			serveBroker(env, project)
			return os.WriteFile(env.Getenv("KUBECONFIG"), kubeconfig, 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"slipway": slipway, "until": until, "await": await, "edit": edit, "widen": widen, "broker": scriptBroker,
		},
	})
}

func slipway(ts *testscript.TestScript, mustFail bool, args []string) {
	if err := ts.Exec(testcluster.Binary("slipway"), args...); (err != nil) != mustFail {
		ts.Fatalf("the command ended with: %v", err)
	}
}

// until PATTERN ARGS... runs slipway until it succeeds with an output that matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	command := testcluster.Command{
		Program: testcluster.Binary("slipway"), Args: args[1:],
		Env: []string{"KUBECONFIG=" + ts.Getenv("KUBECONFIG"), "HOME=" + ts.Getenv("HOME")},
	}
	for deadline := time.Now().Add(testcluster.Patience); ; time.Sleep(300 * time.Millisecond) {
		out, err := command.Run(context.Background())
		if err == nil && pattern.MatchString(out) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("still %q (%v)", out, err)
		}
	}
}

// await PATTERN FILE waits for a command in the background to write a match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(testcluster.Patience); ; time.Sleep(100 * time.Millisecond) {
		content, err := os.ReadFile(ts.MkAbs(args[1]))
		if pattern.Match(content) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("still %q (%v)", content, err)
		}
	}
}

// edit FROM TO OLD NEW copies a file with a replacement.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	content := ts.ReadFile(args[0])
	if !strings.Contains(content, args[2]) {
		ts.Fatalf("%s has no %q", args[0], args[2])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(strings.ReplaceAll(content, args[2], args[3])), 0o600))
}

// widen FILE saves an ASCII file as Windows PowerShell would: UTF-16 with a mark, and CRLF.
func widen(ts *testscript.TestScript, _ bool, args []string) {
	wide := []byte{0xff, 0xfe}
	for _, char := range []byte(strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")) {
		wide = append(wide, char, 0)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), wide, 0o600))
}

// startPods plays the kubelet, except for the image broken:1. It ignores errors, as it is called again and again.
func startPods(ctx context.Context, c client.Client) {
	var pods corev1.PodList
	_ = c.List(ctx, &pods, client.MatchingFields{"status.phase": "Pending"})
	for _, pod := range pods.Items {
		if pod.Spec.Containers[0].Image != "broken:1" {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
			_ = c.Status().Update(ctx, &pod)
		}
	}
}

// allowLoopback lets projects' own brokers be those of this test.
func allowLoopback(t *testing.T, c client.Client) {
	policy := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "slipway-system", Name: "tenant-egress"}}
	_, err := controllerutil.CreateOrUpdate(t.Context(), c, policy, func() error {
		policy.Data = map[string]string{"allow": "loopback"}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
