package cli

import "github.com/slipway-project/slipway/internal/cli/template"

func init() {
	register(groupApps, template.NewProcess)
	register(groupObjects, template.NewConvert)
}
