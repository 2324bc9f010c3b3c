package embedded

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"text/template"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apply"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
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
	return atomicfile.Write(c.Dir.Path(file), content.Bytes())
}

// applyObjects stores the objects of a template if they are wanted. If not it deletes them, since the last start may have wanted them.
func (c *cluster) applyObjects(ctx context.Context, api client.Client, name string, wanted bool) error {
	content, err := fill(name, c.nodeSettings())
	if err != nil {
		return err
	}
	objects, err := apply.Decode(content)
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}

	return apply.Each(ctx, objects, "applying", func(ctx context.Context, obj apply.Object) error {
		if !wanted {
			return apply.Delete(ctx, api, obj)
		}
		return apply.Force(ctx, api, "slipway-up", obj)
	})
}
