// Package template holds the commands that turn manifests into other manifests: process and convert.
package template

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/slipway-project/slipway/internal/manifest"
)

// read returns the objects of a file, a URL, a folder's manifests, or "-" for standard input.
func read(ctx context.Context, streams genericiooptions.IOStreams, name string) ([]manifest.Object, error) {
	if entries, err := os.ReadDir(name); err == nil {
		var all []manifest.Object
		for _, entry := range entries {
			if entry.IsDir() || !slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(entry.Name())) {
				continue
			}
			objects, err := read(ctx, streams, filepath.Join(name, entry.Name()))
			if err != nil {
				return nil, err
			}
			all = append(all, objects...)
		}
		return all, nil
	}
	content, err := open(ctx, streams, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	file, err := manifest.Read(label(name), content)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		fmt.Fprintln(streams.ErrOut, "Warning:", warning)
	}
	return file.Objects, nil
}

func label(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

func open(ctx context.Context, streams genericiooptions.IOStreams, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(streams.In), nil
	}
	if !strings.HasPrefix(name, "http://") && !strings.HasPrefix(name, "https://") {
		return os.Open(name)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("reading %s: %s", name, response.Status)
	}
	return response.Body, nil
}
