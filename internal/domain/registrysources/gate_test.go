package registrysources

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func newGate(t *testing.T, sources Sources) *Gate {
	g := &Gate{SourcesFile: filepath.Join(t.TempDir(), File), HostsDir: t.TempDir()}
	if err := sources.Save(g.SourcesFile); err != nil {
		t.Fatal(err)
	}
	return g
}

func TestAScopeMeansTheSameInBothLists(t *testing.T) {
	for _, tc := range []struct {
		scope, image string
		within       bool
	}{
		{"a.example", "a.example/app:1", true},
		{"a.example", "A.Example:443/app", true},
		{"a.example", "a.example:5000/app", false},
		{"a.example", "a.example.org/app", false},
		{"*.Example", "b.a.example:5000/app", true},
		{"*.a.example", "a.example/app", false},
		{"*.a.example", "ba.example/app", false},
		{"*.example/team", "a.example/team/app", true},
		{"*.example/team", "a.example/other/app", false},
		{"a.example/team", "a.example/team/app", true},
		{"a.example/team", "a.example/team:1", true},
		{"a.example/team", "a.example/teams/app", false},
		{"docker.io/library/busybox", "busybox", true},
		{"docker.io", "registry-1.docker.io/team/app", true},
	} {
		_, allowed := newGate(t, Sources{Allowed: []string{tc.scope}}).Enter(t.Context(), tc.image)
		_, blocked := newGate(t, Sources{Blocked: []string{tc.scope}}).Enter(t.Context(), tc.image)
		if (allowed == nil) != tc.within || (blocked != nil) != tc.within {
			t.Errorf("%s: allowing %s gives %v, and blocking it %v", tc.image, tc.scope, allowed, blocked)
		}
	}
}

func TestTheBuiltInRegistryIsNeverRefused(t *testing.T) {
	g := newGate(t, Sources{Blocked: []string{"*.svc"}, BuiltIn: []string{"registry.svc:5000"}})
	if _, err := g.Enter(t.Context(), "registry.svc:5000/shop/web"); err != nil {
		t.Error(err)
	}
}

func TestSourcesThatCannotBeReadRefuseEverything(t *testing.T) {
	g := newGate(t, Sources{})
	if err := os.WriteFile(g.SourcesFile, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := g.Enter(t.Context(), "a.example/app"); err == nil {
		t.Error("the pull was let through")
	}
}

func TestAVerifiedPullNeverSharesItsHostWithAnInsecureOne(t *testing.T) {
	g := newGate(t, Sources{Insecure: []string{"a.example/lab"}})
	enter := func(image string, insecure bool) func() {
		t.Helper()
		leave, err := g.Enter(t.Context(), image)
		_, missing := os.Stat(filepath.Join(g.HostsDir, "a.example", "hosts.toml"))
		if err != nil || (missing == nil) != insecure {
			t.Fatalf("%s: %v; its hosts.toml: %v", image, err, missing)
		}
		return leave
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for _, leave := range []func(){enter("a.example/lab/one", true), enter("a.example/lab/two", true)} {
		if _, err := g.Enter(impatient, "a.example/shop/web"); !errors.Is(err, context.Canceled) {
			t.Fatalf("the verified pull did not wait: %v", err)
		}
		leave()
	}
	enter("a.example/shop/web", false)
}
