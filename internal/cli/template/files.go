// Package template holds the commands that turn manifests into other manifests: process and convert.
package template

import (
	"context"
	"fmt"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/slipway-project/slipway/internal/cli/sources"
	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// read returns the objects of what one -f names, and prints the reader's warnings.
func read(ctx context.Context, streams genericiooptions.IOStreams, name string) (objects []manifest.Object, err error) {
	files, err := sources.Read(ctx, streams.In, false, name)
	for _, file := range files {
		for _, warning := range file.Warnings {
			fmt.Fprintln(streams.ErrOut, "Warning:", warning)
		}
		objects = append(objects, file.Objects...)
	}
	return objects, err
}
