package console

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/form"
)

// entriesOf returns the keys of a Secret or a ConfigMap, with their values as text.
func entriesOf(obj client.Object) map[string]string {
	entries := map[string]string{}
	var binary map[string][]byte
	switch obj := obj.(type) {
	case *corev1.Secret:
		binary = obj.Data
	case *corev1.ConfigMap:
		binary = obj.BinaryData
		maps.Copy(entries, obj.Data)
	}

	for key, value := range binary {
		if entries[key] = string(value); !utf8.Valid(value) {
			entries[key] = fmt.Sprintf("(%d bytes that are not text)", len(value))
		}
	}
	return entries
}

// setEntry sets a key of a Secret or a ConfigMap, or with no value removes it.
func setEntry(obj client.Object, key string, value *string) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		delete(obj.Data, key)
		if value != nil {
			obj.StringData = map[string]string{key: *value}
		}
	case *corev1.ConfigMap:
		delete(obj.BinaryData, key)
		delete(obj.Data, key)
		if value != nil {
			obj.Data = labels.Merge(obj.Data, labels.Set{key: *value})
		}
	}
}

func (v *visit) emptyData() (obj client.Object, noun string, err error) {
	switch v.r.PathValue("resource") {
	case "secrets":
		return &corev1.Secret{}, "Secret", nil
	case "configmaps":
		return &corev1.ConfigMap{}, "ConfigMap", nil
	}
	return nil, "", v.notFound()
}

func keyForm() *form.Form {
	return form.Of(
		&form.Field{ID: "key", Title: "Key", Control: form.Text, Required: true},
		&form.Field{ID: "value", Title: "Value", Control: form.Textarea, Help: "Running pods keep the variables that they started with."},
	)
}

// dataPage shows a Secret or a ConfigMap. A Secret's values are sent only when the visitor asks for them.
func (v *visit) dataPage() error {
	obj, noun, err := v.emptyData()
	if err != nil {
		return err
	}
	if err := v.get(v.name, obj); err != nil {
		return err
	}

	data := struct {
		Noun, Resource string
		Entries        map[string]string
		Secret, Hidden bool
		Form           *form.Form
	}{Noun: noun, Resource: v.r.PathValue("resource"), Entries: entriesOf(obj), Form: keyForm()}
	_, data.Secret = obj.(*corev1.Secret)
	data.Hidden = data.Secret && !v.r.Form.Has("reveal")
	if v.r.PostForm.Has("key") {
		data.Form.Fill(v.r.PostForm)
	}
	return v.show("data", v.name, data)
}

// setKey asks before it replaces or removes a value, which nothing could bring back.
func (v *visit) setKey() error {
	empty, _, err := v.emptyData()
	if err != nil {
		return err
	}
	sent := v.r.PostForm
	key, value, verb := strings.TrimSpace(sent.Get("key")), new(strings.ReplaceAll(sent.Get("value"), "\r\n", "\n")), "Replace"
	if sent.Has("remove") {
		key, value, verb = sent.Get("remove"), nil, "Remove"
	}

	exists := errors.New("the key has a value")
	err = change(v, v.name, empty, func(obj client.Object) error {
		if _, found := entriesOf(obj)[key]; found && !sent.Has("sure") {
			return exists
		}
		setEntry(obj, key, value)
		return nil
	})
	if !errors.Is(err, exists) {
		return err
	}

	sent.Set("sure", "yes")
	return v.confirm(verb+" "+key+"?", question{Verb: verb, Text: "Its present value is lost.", Action: v.r.URL.Path, Fields: sent})
}
