//go:build linux

// Package kit tests what surrounds an embedded cluster: backups, loaded images, diagnostics, trust and the kit for CI.
package kit

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{Node: true})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func slipway(t *testing.T, c *testcluster.Cluster, args ...string) string {
	t.Helper()
	out, err := c.Run(args...)
	must(t, err)
	return out
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, stderr, err := testcluster.Command{Program: program, Args: args}.Outputs(t.Context())
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", program, args, err, out, stderr)
	}
	return out
}
