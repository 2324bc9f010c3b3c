package embedded

import (
	"bytes"
	"context"
	"io"
	"runtime"

	"github.com/slipway-project/slipway/internal/embedded/pause"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// nodeImages loads the images that Slipway assembles itself, while the control plane starts.
func (c *cluster) nodeImages(containerd *supervisor.Component) *supervisor.Component {
	archives := []func(io.Writer) error{
		func(w io.Writer) error { return pause.WriteArchive(w, runtime.GOARCH) },
	}

	return &supervisor.Component{
		Name:  "node-images",
		After: []*supervisor.Component{containerd},
		Prepare: func(ctx context.Context) error {
			for _, write := range archives {
				var archive bytes.Buffer
				if err := write(&archive); err != nil {
					return err
				}
				if _, err := c.LoadImage(ctx, &archive); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
