package cli

import "github.com/slipway-project/slipway/internal/cli/bundle"

func init() { register(groupServices, bundle.New) }
