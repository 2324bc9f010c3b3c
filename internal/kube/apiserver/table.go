package apiserver

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

// Column is one column of what `oc get` prints.
type Column[T Object] struct {
	Name string
	// Type is an OpenAPI type, "string" by default.
	Type        string
	Description string
	// Wide columns appear only with -o wide.
	Wide  bool
	Value func(T) any
}

// Age is the usual last column.
func Age[T Object]() Column[T] {
	return Column[T]{Name: "Age", Description: "The time since the object was created.", Value: func(obj T) any {
		return metatable.ConvertToHumanReadableDateType(obj.GetCreationTimestamp())
	}}
}

// Table prints objects as their name followed by the columns.
func Table[T Object](columns ...Column[T]) rest.TableConvertor { return table[T](columns) }

type table[T Object] []Column[T]

func (t table[T]) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	out := &metav1.Table{}
	if opts, ok := options.(*metav1.TableOptions); !ok || opts == nil || !opts.NoHeaders {
		out.ColumnDefinitions = t.headers()
	}
	if one, ok := obj.(T); ok {
		out.ResourceVersion, out.Rows = one.GetResourceVersion(), []metav1.TableRow{t.row(one)}
		return out, nil
	}
	if status, ok := obj.(*metav1.Status); ok {
		return statusTable(status), nil
	}
	list, err := meta.ListAccessor(obj)
	if err != nil {
		return nil, fmt.Errorf("printing %T: %w", obj, err)
	}
	out.ResourceVersion, out.Continue, out.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	return out, meta.EachListItem(obj, func(item runtime.Object) error {
		out.Rows = append(out.Rows, t.row(as[T](item)))
		return nil
	})
}

func statusTable(status *metav1.Status) *metav1.Table {
	return &metav1.Table{
		ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Status", Type: "string"}},
		Rows:              []metav1.TableRow{{Cells: []any{status.Status}, Object: runtime.RawExtension{Object: &metav1.PartialObjectMetadata{}}}},
	}
}

func (t table[T]) headers() []metav1.TableColumnDefinition {
	headers := []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name", Description: "The object's name."}}
	for _, c := range t {
		header := metav1.TableColumnDefinition{Name: c.Name, Type: cmp.Or(c.Type, "string"), Description: c.Description}
		if c.Wide {
			header.Priority = 1
		}
		headers = append(headers, header)
	}
	return headers
}

func (t table[T]) row(obj T) metav1.TableRow {
	cells := []any{obj.GetName()}
	for _, c := range t {
		if records.Unreadable(obj) {
			cells = append(cells, "<unreadable>")
		} else {
			cells = append(cells, c.Value(obj))
		}
	}
	return metav1.TableRow{Cells: cells, Object: runtime.RawExtension{Object: obj}}
}

// Ago is the cell for a time, such as "5m ago". It is empty if there is no time.
func Ago(t *metav1.Time) string {
	if t.IsZero() {
		return ""
	}
	return metatable.ConvertToHumanReadableDateType(*t) + " ago"
}
