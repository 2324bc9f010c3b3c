// Package platform_test runs the core of `serve` in this process, with parts
// of its own, against a real API server.
package platform_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
	"github.com/slipway-project/slipway/test/testcluster/inprocess"
)

var cluster = inprocess.Shared(storagePart, seamsPart)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func expectStatus(t *testing.T, path string, want int) error {
	t.Helper()
	got, body, err := cluster(t).Fetch(t.Context(), path, "")
	if err == nil && got != want {
		err = fmt.Errorf("%s answered %d, want %d: %s", path, got, want, body)
	}
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
