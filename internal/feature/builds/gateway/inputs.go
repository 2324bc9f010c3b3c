package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/openshift/library-go/pkg/build/envresolve"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
)

// mayBeMissing is the reason of an object without which the build goes on.
const mayBeMissing buildjob.Reason = ""

// inputs reads the objects that a build names, in its own project. It keeps the first error, and reads nothing after it.
type inputs struct {
	ctx   context.Context
	live  client.Reader
	build *buildv1.Build
	err   error
}

func (in *inputs) fail(reason buildjob.Reason, format string, args ...any) {
	in.err = cmp.Or(in.err, buildjob.Fail(reason, fmt.Errorf(format, args...)))
}

// get leaves obj empty if it is missing, which fails the build for the given reason.
func (in *inputs) get(kind, name string, obj client.Object, reason buildjob.Reason) {
	if in.err != nil {
		return
	}

	switch err := in.live.Get(in.ctx, client.ObjectKey{Namespace: in.build.Namespace, Name: name}, obj); {
	case !apierrors.IsNotFound(err):
		in.err = err
	case reason != mayBeMissing:
		in.fail(reason, "the project has no %s %q", kind, name)
	}
}

func (in *inputs) secret(ref *corev1.LocalObjectReference, reason buildjob.Reason) *corev1.Secret {
	secret := &corev1.Secret{}
	if ref != nil && ref.Name != "" {
		in.get("Secret", ref.Name, secret, reason)
	}
	return secret
}

func (in *inputs) configMap(name string, reason buildjob.Reason) map[string][]byte {
	config, data := &corev1.ConfigMap{}, map[string][]byte{}
	if name != "" {
		in.get("ConfigMap", name, config, reason)
	}

	maps.Copy(data, config.BinaryData)
	for key, value := range config.Data {
		data[key] = []byte(value)
	}
	return data
}

func (in *inputs) files() []buildjob.FileInput {
	var files []buildjob.FileInput
	for _, input := range in.build.Spec.Source.ConfigMaps {
		files = append(files, buildjob.FileInput{Dir: input.DestinationDir, Data: in.configMap(input.ConfigMap.Name, buildjob.FetchSourceFailed)})
	}
	for _, input := range in.build.Spec.Source.Secrets {
		files = append(files, buildjob.FileInput{Dir: input.DestinationDir, Data: in.secret(&input.Secret, buildjob.FetchSourceFailed).Data, Secret: true})
	}
	return files
}

func (in *inputs) vars(vars []corev1.EnvVar) []buildjob.Var {
	var resolved []buildjob.Var
	for _, v := range vars {
		if value, set := in.value(v); set {
			resolved = append(resolved, buildjob.Var{Name: v.Name, Value: value})
		}
	}
	return resolved
}

func (in *inputs) value(v corev1.EnvVar) (value string, set bool) {
	pick := func(kind, name string, data map[string][]byte, key string, optional *bool) (string, bool) {
		value, found := data[key]
		if !found && !ptr.Deref(optional, false) {
			in.fail(buildjob.UnresolvableVariable, "the variable %s needs the key %q of the %s %q, which the project does not have", v.Name, key, kind, name)
		}
		return string(value), found
	}

	switch from := v.ValueFrom; {
	case from == nil:
		return v.Value, true
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		return pick("Secret", ref.Name, in.secret(&ref.LocalObjectReference, mayBeMissing).Data, ref.Key, ref.Optional)
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		return pick("ConfigMap", ref.Name, in.configMap(ref.Name, mayBeMissing), ref.Key, ref.Optional)
	}

	value, err := envresolve.ExtractFieldPathAsString(in.build, v.ValueFrom.FieldRef.FieldPath)
	if err != nil {
		in.fail(buildjob.UnresolvableVariable, "the variable %s: %w", v.Name, err)
	}
	return value, true
}

// logins returns those that the build names, and then those of its service account.
func (in *inputs) logins() (pull, push []registrysources.Login) {
	spec := &in.build.Spec
	pull = registrysources.Logins(in.secret(buildspec.SharedOf(spec.Strategy).PullSecret, buildjob.PullBuilderImageFailed))
	for _, image := range spec.Source.Images {
		pull = append(pull, registrysources.Logins(in.secret(image.PullSecret, buildjob.FetchImageContentFailed))...)
	}
	push = registrysources.Logins(in.secret(spec.Output.PushSecret, buildjob.MissingPushSecret))

	var account corev1.ServiceAccount
	in.get("service account", spec.ServiceAccount, &account, mayBeMissing)
	var linked []*corev1.Secret
	for _, ref := range account.ImagePullSecrets {
		linked = append(linked, in.secret(&ref, mayBeMissing))
	}
	for _, ref := range account.Secrets {
		linked = append(linked, in.secret(&corev1.LocalObjectReference{Name: ref.Name}, mayBeMissing))
	}

	shared := registrysources.Logins(linked...)
	return append(pull, shared...), append(push, shared...)
}
