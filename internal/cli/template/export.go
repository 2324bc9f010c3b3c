package template

import (
	"context"

	templatev1 "github.com/openshift/api/template/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/slipway-project/slipway/internal/cli/sources"
	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// Expand returns the objects of a file, with those that expand gives in place of each Template.
func Expand(ctx context.Context, streams genericiooptions.IOStreams, name string,
	expand func(*templatev1.Template) ([]manifest.Object, error),
) (all []manifest.Object, err error) {
	objects, err := read(ctx, streams, name)
	for _, obj := range objects {
		if obj.GroupVersionKind() != templateKind {
			all = append(all, obj)
			continue
		}
		template, err := decode(obj.Unstructured)
		var made []manifest.Object
		if err == nil {
			made, err = expand(template)
		}
		if err != nil {
			return nil, &manifest.Error{File: sources.Label(name), Line: obj.Line, Message: err.Error()}
		}
		all = append(all, made...)
	}
	return all, err
}
