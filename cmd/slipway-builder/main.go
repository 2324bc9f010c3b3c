//go:build linux

// Command slipway-builder is both containers of a build pod. The platform starts it; it is of no use elsewhere.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds/builder/engine"
	"github.com/slipway-project/slipway/internal/feature/builds/builder/gate"
)

func main() {
	err := run(context.Background(), os.Args[1:])
	if err == nil {
		return
	}

	// A failed build has said why in its log.
	if _, told := errors.AsType[*buildjob.Failure](err); !told {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	os.Exit(1)
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == buildjob.GateContainer:
		return gate.Run(ctx)
	case len(args) == 1 && args[0] == buildjob.BuildContainer:
		return engine.Run(ctx)
	}
	return errors.New("this program runs only inside a build pod; start a build with `oc start-build` or `slipway deploy`")
}
