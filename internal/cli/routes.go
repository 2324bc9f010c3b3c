package cli

import "github.com/slipway-project/slipway/internal/cli/expose"

func init() { register(groupApps, expose.New) }
