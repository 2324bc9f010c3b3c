package embedded

import (
	"bytes"
	"context"
	"runtime"

	"github.com/slipway-project/slipway/internal/embedded/pause"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// nodeImages loads the pause image while the control plane starts. Loading also pins the images that an older Slipway loaded.
func (c *cluster) nodeImages(containerd *supervisor.Component) *supervisor.Component {
	return &supervisor.Component{
		Name:  "node-images",
		After: []*supervisor.Component{containerd},
		Prepare: func(ctx context.Context) error {
			var archive bytes.Buffer
			if err := pause.WriteArchive(&archive, runtime.GOARCH); err != nil {
				return err
			}
			_, err := c.LoadImage(ctx, &archive)
			return err
		},
	}
}
