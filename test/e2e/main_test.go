// Package e2e tests the platform on real pods. Its tests share one cluster.
package e2e

import (
	"os"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{Node: true})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }
