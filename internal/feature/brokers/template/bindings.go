package template

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/access"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/osb"
)

// exposing are the kinds on which the expose annotations count.
var exposing = map[schema.GroupKind]client.Object{
	{Kind: "ConfigMap"}: &corev1.ConfigMap{}, {Kind: "Secret"}: &corev1.Secret{}, {Kind: "Service"}: &corev1.Service{},
	{Group: routev1.GroupName, Kind: "Route"}: &routev1.Route{},
}

// Bind returns the values that the instance's objects expose, if the requester may read those objects.
func (b Broker) Bind(ctx context.Context, req *osb.BindRequest) (out *osb.BindResponse, err error) {
	err = backoff.OnConflict(func() error {
		o, err := b.load(ctx, req.InstanceID)
		if err != nil {
			return err
		}
		switch ready, _ := o.condition(templatev1.TemplateInstanceReady); {
		case o.instance == nil:
			return brokers.ErrNoInstance
		case !ready || o.Deleting:
			return brokers.ErrUnprocessable.Describe("the instance is not ready")
		case !bindable(&o.instance.Spec.Template):
			return osb.ErrBadRequest.Describe("the template is not bindable")
		case len(req.Parameters) > 0:
			return osb.ErrBadRequest.Describe("a binding to a template takes no parameters")
		}
		out = &osb.BindResponse{Exists: slices.Contains(o.Bindings, req.BindingID)}
		if out.Credentials, err = b.credentials(ctx, o, req.User); err != nil || out.Exists {
			return err
		}
		o.Bindings = append(o.Bindings, req.BindingID)
		return b.save(ctx, o)
	})
	return out, err
}

func (b Broker) credentials(ctx context.Context, o *order, user *osb.User) (map[string]any, error) {
	if err := access.Require(ctx, b.Client, user, onInstances("get", o.Project)); err != nil {
		return nil, err
	}
	credentials := map[string]any{}
	for _, made := range o.instance.Status.Objects {
		ref, kind := made.Ref, made.Ref.GroupVersionKind().GroupKind()
		if exposing[kind] == nil {
			continue
		}
		read := access.Act{Namespace: ref.Namespace, Verb: "get", Group: kind.Group, Resource: strings.ToLower(kind.Kind) + "s", Name: ref.Name}
		if err := access.Require(ctx, b.Client, user, read); err != nil {
			return nil, err
		}
		obj := exposing[kind].DeepCopyObject().(client.Object)
		if err := b.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, obj); apierrors.IsNotFound(err) {
			return nil, brokers.ErrUnprocessable.Describe("the template's %s %q has been deleted", ref.Kind, ref.Name)
		} else if err != nil {
			return nil, err
		}
		if err := expose(obj, credentials); err != nil {
			return nil, brokers.ErrUnprocessable.Describe("%s %q: %v", ref.Kind, ref.Name, err)
		}
	}
	return credentials, nil
}

// expose adds to credentials the values that an object's annotations name.
func expose(obj client.Object, credentials map[string]any) (err error) {
	for _, annotation := range slices.Sorted(maps.Keys(obj.GetAnnotations())) {
		key, plain := strings.CutPrefix(annotation, "template.openshift.io/expose-")
		key, encoded := strings.CutPrefix(key, "template.openshift.io/base64-expose-")
		if !plain && !encoded {
			continue
		}
		if credentials[key] != nil {
			return fmt.Errorf("the key %q is exposed twice", key)
		}
		if credentials[key], err = evaluate(obj, obj.GetAnnotations()[annotation], encoded); err != nil {
			return fmt.Errorf("the annotation %s: %w", annotation, err)
		}
	}
	return nil
}

// evaluate fills in a JSONPath template. Bytes, such as a Secret's, are given as they are, or else encoded.
func evaluate(obj client.Object, template string, encoded bool) (string, error) {
	path := jsonpath.New("")
	if err := path.Parse(template); err != nil {
		return "", err
	}
	results, err := path.FindResults(obj)
	if err != nil {
		return "", errors.New("it names something that the object does not have") // The error may quote the object.
	}
	var text strings.Builder
	for _, values := range results {
		if len(values) != 1 {
			return "", fmt.Errorf("an expression gives %d values, and must give one", len(values))
		}
		value := reflect.Indirect(values[0])
		if !value.IsValid() {
			return "", errors.New("it names a field that is not set")
		}
		switch data, isBytes := reflect.TypeAssert[[]byte](value); {
		case isBytes && encoded:
			text.WriteString(base64.StdEncoding.EncodeToString(data))
		case isBytes:
			text.Write(data)
		case value.CanInt() || value.Kind() == reflect.String || value.Kind() == reflect.Bool:
			fmt.Fprint(&text, value)
		default:
			return "", errors.New("an expression must give a string, a number or a boolean")
		}
	}
	return text.String(), nil
}

// Unbind forgets a binding. All bindings of an instance have the same credentials, so none is revoked.
func (b Broker) Unbind(ctx context.Context, req *osb.DeleteRequest) (*osb.Progress, error) {
	return &osb.Progress{}, backoff.OnConflict(func() error {
		o, err := b.load(ctx, req.InstanceID)
		if err != nil {
			return err
		}
		i := slices.Index(o.Bindings, req.BindingID)
		if i < 0 {
			return osb.ErrGone
		}
		o.Bindings = slices.Delete(o.Bindings, i, i+1)
		return b.save(ctx, o)
	})
}

// GetBinding is not offered.
func (Broker) GetBinding(context.Context, *osb.GetRequest) (*osb.Binding, error) {
	return nil, osb.ErrBadRequest.Describe("this broker's bindings are not retrievable")
}
