// Command slipway is the client of the platform, and also runs it: `serve` is
// the platform itself, and `up` an embedded cluster with the platform on it.
package main

import (
	"os"

	"github.com/slipway-project/slipway/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
