package embedded

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"text/template"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/platform/install"
)

//go:embed templates
var templates embed.FS

func fill(name string, values any) (*bytes.Buffer, error) {
	parsed, err := template.ParseFS(templates, "templates/"+name)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	return &content, parsed.Execute(&content, values)
}

// render fills a template into a file of the data folder.
func (c *cluster) render(name, file string, values any) error {
	content, err := fill(name, values)
	if err != nil {
		return err
	}
	return datadir.WriteFile(c.Dir.Path(file), content.Bytes())
}

// applyNodeObjects stores the objects that the node's components need.
func (c *cluster) applyNodeObjects(ctx context.Context) error {
	api, err := install.Connect(c.restConfig(adminID), install.Supervisor)
	if err != nil {
		return err
	}
	proxy := api.Apply
	if len(c.proxy.Variables) == 0 { // The host may have had a proxy at the last start.
		proxy = api.Delete
	}
	return errors.Join(c.withObjects(ctx, "node.yaml", api.Apply), c.withObjects(ctx, "network-policy.yaml", api.Apply), c.withObjects(ctx, "proxy.yaml", proxy))
}

func (c *cluster) withObjects(ctx context.Context, name string, do func(context.Context, []install.Object) error) error {
	content, err := fill(name, c.nodeSettings())
	if err != nil {
		return err
	}
	objects, err := install.Decode(content)
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return do(ctx, objects)
}
