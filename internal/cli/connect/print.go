package connect

import (
	"io"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/slipway-project/slipway/internal/kube/scheme"
)

// PrintList prints objects, and the items of lists, as one v1 List.
func PrintList(output *genericclioptions.PrintFlags, out io.Writer, objects ...runtime.Object) error {
	printer, err := output.ToPrinter()
	if err != nil {
		return err
	}
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	add := func(obj runtime.Object) error {
		kind, err := apiutil.GVKForObject(obj, scheme.All())
		if err != nil {
			return err
		}
		var item unstructured.Unstructured
		if item.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj); err != nil {
			return err
		}
		item.SetGroupVersionKind(kind)
		list.Items = append(list.Items, item)
		return nil
	}
	for _, obj := range objects {
		if meta.IsListType(obj) {
			err = meta.EachListItem(obj, add)
		} else {
			err = add(obj)
		}
		if err != nil {
			return err
		}
	}
	return printer.PrintObj(list, out)
}
