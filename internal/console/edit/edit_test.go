package edit

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAnEditOverwritesNobody(t *testing.T) {
	object := func(rest string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := obj.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a", "resourceVersion": "7"}, ` + rest + `}`)); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	const was = `"spec": {"a": 1, "b": 1, "list": [1]}`

	for _, c := range []struct{ mine, theirs, want string }{
		{`"spec": {"a": 2, "b": 1, "list": [1]}`, was + `, "status": {"x": 1}`, `{"metadata":{"resourceVersion":"7"},"spec":{"a":2}}`},
		{`"spec": {"b": 1, "list": [1]}`, `"spec": {"a": 1, "b": 2, "list": [1]}`, `"spec":{"a":null}}`},
		{`"spec": {"a": 2, "b": 1, "list": [1]}`, `"spec": {"a": 2, "b": 1, "list": [1]}`, `"spec":{"a":2}}`},
		{`"spec": {"a": 2, "b": 1, "list": [1, 2]}`, `"spec": {"a": 3, "b": 1, "list": [0, 1]}`, "has changed spec.a, spec.list"},
		{`"spec": {"b": 1, "list": [1]}`, `"spec": {"a": 3, "b": 1, "list": [1]}`, "has changed spec.a"},
		{`"other": 1`, `"spec": {"a": 1, "b": 1, "c": 1, "list": [1]}`, "has changed spec"},
		{was + `, "status": {"x": 2}`, was, "the status is the cluster's"},
	} {
		edited := object(c.mine)
		edited.SetResourceVersion("")
		patch, err := Patch(Editable(object(was)), edited, object(c.theirs))
		if got := fmt.Sprintf("%s %v", patch, err); !strings.Contains(got, c.want) {
			t.Errorf("%s against %s: got %s, want %s", c.mine, c.theirs, got, c.want)
		}
	}
}
