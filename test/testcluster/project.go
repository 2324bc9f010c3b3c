package testcluster

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// Eventually calls check until it returns nil, and fails the test with its last
// error if that takes too long.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Namespace makes a namespace for one test, and returns its name.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	name := "test-" + rand.String(8)
	if err := c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		t.Fatal(err)
	}
	c.freePods(t, name)
	return name
}

// freePods deletes a namespace after its test, if it may hold running pods.
func (c *Cluster) freePods(t testing.TB, name string) {
	if c.options.Node {
		t.Cleanup(func() {
			// The test may have deleted it, or stopped the cluster.
			_ = c.Client.Delete(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		})
	}
}

// Project runs commands with a kubeconfig of its own.
type Project struct {
	// Name is the current namespace.
	Name       string
	Kubeconfig string
	t          testing.TB
	cache      string
}

// Session returns the administrator's commands in the namespace default.
func (c *Cluster) Session(t testing.TB) *Project {
	t.Helper()
	p := &Project{Name: "default", Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), t: t, cache: filepath.Join(filepath.Dir(c.Dir), "cache")}
	content, err := os.ReadFile(c.Kubeconfig)
	if err == nil {
		err = os.WriteFile(p.Kubeconfig, content, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Project makes a project for one test with the real oc.
func (c *Cluster) Project(t testing.TB) *Project {
	t.Helper()
	p := c.Session(t)
	p.Name = "test-" + rand.String(8)
	p.OC("new-project", p.Name)
	c.freePods(t, p.Name)
	return p
}

// Command returns a run of program with the project's kubeconfig.
func (p *Project) Command(program string, args ...string) Command {
	return Command{Program: program, Args: args, Env: []string{"KUBECONFIG=" + p.Kubeconfig, "KUBECACHEDIR=" + p.cache}}
}

// TryOC runs the real oc.
func (p *Project) TryOC(args ...string) (string, error) {
	return p.Command("oc", args...).Run(p.t.Context())
}

// OC runs the real oc, and fails the test if it fails.
func (p *Project) OC(args ...string) string {
	p.t.Helper()
	return p.OCWithInput("", args...)
}

// OCWithInput is OC with a standard input.
func (p *Project) OCWithInput(stdin string, args ...string) string {
	p.t.Helper()
	command := p.Command("oc", args...)
	command.Stdin = stdin
	return p.must(command)
}

// Slipway runs slipway as a client, and fails the test if it fails.
func (p *Project) Slipway(args ...string) string {
	p.t.Helper()
	return p.must(p.Command(Binary("slipway"), args...))
}

// must runs a command that is to succeed. Clients read an object and then write it, so a controller's write
// can come between the two; as a user would, must then runs the command again.
func (p *Project) must(command Command) string {
	p.t.Helper()
	overtaken := func(err error) bool { return strings.Contains(err.Error(), "the object has been modified") }

	var out string
	err := retry.OnError(wait.Backoff{Steps: 8, Duration: 50 * time.Millisecond, Factor: 1.5}, overtaken, func() (err error) {
		out, err = command.Run(p.t.Context())
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return out
}
