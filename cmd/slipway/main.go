// Command slipway is the client of the platform, and also runs it: `serve` is
// the platform itself, and `up` an embedded cluster with the platform on it.
package main

import (
	"os"

	"github.com/slipway-project/slipway/internal/cli"
	"github.com/slipway-project/slipway/internal/kube/memory"
)

func main() {
	go memory.TrimWhenIdle(160 << 20) // The router makes much garbage.
	os.Exit(cli.Main())
}
