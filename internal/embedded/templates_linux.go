package embedded

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"text/template"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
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
	api, err := client.New(c.restConfig(adminID), client.Options{})
	if err != nil {
		return err
	}
	apply := func(object *unstructured.Unstructured) error {
		return api.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("slipway-up"), client.ForceOwnership)
	}
	if err := errors.Join(c.forEachObject("node.yaml", apply), c.forEachObject("network-policy.yaml", apply)); err != nil {
		return err
	}
	if len(c.proxy.Variables) == 0 { // The host may have had a proxy at the last start.
		apply = func(object *unstructured.Unstructured) error { return client.IgnoreNotFound(api.Delete(ctx, object)) }
	}
	return c.forEachObject("proxy.yaml", apply)
}

func (c *cluster) forEachObject(name string, do func(*unstructured.Unstructured) error) error {
	content, err := fill(name, c.nodeSettings())
	if err != nil {
		return err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(content); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A new API server on a slow machine can time out.
		if err := retry.OnError(retry.DefaultBackoff, apierrors.IsTimeout, func() error { return do(&object) }); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}
