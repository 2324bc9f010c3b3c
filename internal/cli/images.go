package cli

import "github.com/slipway-project/slipway/internal/cli/imagecmd"

func init() {
	register(groupApps, imagecmd.NewApp)
	register(groupImages, imagecmd.NewTag, imagecmd.NewImport)
	register(underImage, imagecmd.NewPush, imagecmd.NewPrune)
}
