package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/topology"
)

// A referenceError stops a change that would cut a variable off from its source.
type referenceError struct{ source string }

func (e referenceError) Error() string { return "the variable comes from " + e.source }

// setEnv sets or removes a variable. It asks first if a typed value would replace a reference.
func (v *visit) setEnv() error {
	sent := v.r.PostForm
	variable := corev1.EnvVar{Name: cmp.Or(sent.Get("unset"), strings.TrimSpace(sent.Get("variable"))), Value: sent.Get("value")}
	named := func(e corev1.EnvVar) bool { return e.Name == variable.Name }

	err := v.changeApp(func(a *topology.App) error {
		containers := a.Template.Spec.Containers
		i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == sent.Get("container") })
		if i < 0 {
			return badRequest("The container is no longer in the pod template.")
		}
		c := &containers[i]
		if sent.Has("unset") {
			c.Env = slices.DeleteFunc(c.Env, named)
			return nil
		}

		source, err := v.sourceOf(c, variable.Name)
		if err != nil {
			return err
		}
		if source != "" && sent.Get("replace") != source {
			return referenceError{source}
		}

		if at := slices.IndexFunc(c.Env, named); at >= 0 {
			c.Env[at] = variable
		} else {
			c.Env = append(c.Env, variable)
		}
		return nil
	})

	reference, asks := errors.AsType[referenceError](err)
	if !asks {
		return err
	}
	sent.Set("replace", reference.source)
	return v.confirm("Replace "+variable.Name+"?", question{
		Verb: "Replace", Action: v.r.URL.Path, Fields: sent,
		Text: fmt.Sprintf("%s now comes from %s. A typed value takes its place: it no longer follows changes there, "+
			"such as a rotation, and everyone who may view the project can read it.", variable.Name, reference.source),
	})
}

// sourceOf says where a container's variable comes from, unless it has a plain value or none.
func (v *visit) sourceOf(c *corev1.Container, name string) (string, error) {
	if i := slices.IndexFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == name }); i >= 0 {
		return describeSource(c.Env[i].ValueFrom), nil
	}

	for _, from := range slices.Backward(c.EnvFrom) { // The last one wins.
		key, prefixed := strings.CutPrefix(name, from.Prefix)
		if !prefixed {
			continue
		}

		var obj client.Object
		var source, sourceName string
		switch {
		case from.SecretRef != nil:
			obj, source, sourceName = &corev1.Secret{}, "Secret", from.SecretRef.Name
		case from.ConfigMapRef != nil:
			obj, source, sourceName = &corev1.ConfigMap{}, "ConfigMap", from.ConfigMapRef.Name
		default:
			continue
		}

		err := v.get(sourceName, obj)
		if apierrors.IsForbidden(err) {
			return fmt.Sprintf("%s %s, if that has such a key", source, sourceName), nil
		}
		if client.IgnoreNotFound(err) != nil {
			return "", err
		}
		if _, found := entriesOf(obj)[key]; found {
			return fmt.Sprintf("key %s of %s %s", key, source, sourceName), nil
		}
	}
	return "", nil
}

func describeSource(from *corev1.EnvVarSource) string {
	switch {
	case from == nil:
		return ""
	case from.SecretKeyRef != nil:
		return "key " + from.SecretKeyRef.Key + " of Secret " + from.SecretKeyRef.Name
	case from.ConfigMapKeyRef != nil:
		return "key " + from.ConfigMapKeyRef.Key + " of ConfigMap " + from.ConfigMapKeyRef.Name
	}
	return "the pod"
}

// parseEnv reads one NAME=value to a line.
func parseEnv(text string) ([]corev1.EnvVar, error) {
	var variables []corev1.EnvVar
	for line := range strings.SplitSeq(text, "\n") {
		name, value, found := strings.Cut(line, "=")
		switch name = strings.TrimSpace(name); {
		case strings.TrimSpace(line) == "":
		case !found || name == "":
			return nil, fmt.Errorf("%q does not have the form NAME=value", line)
		default:
			variables = append(variables, corev1.EnvVar{Name: name, Value: value})
		}
	}
	return variables, nil
}
