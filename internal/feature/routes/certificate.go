package routes

import (
	"context"
	"fmt"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kubevalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/feature/routes/inputs"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// withoutSecret hides externalCertificate from library-go, which would look at the Secret on every
// update, and for any user. validateSecret checks it in its place.
func withoutSecret(route *routev1.Route) *routev1.Route {
	if route.Spec.TLS != nil && route.Spec.TLS.ExternalCertificate != nil {
		route = route.DeepCopy()
		route.Spec.TLS.ExternalCertificate = nil
	}
	return route
}

// validateSecret checks spec.tls.externalCertificate. previous is the Secret that the route had.
func (s strategy) validateSecret(ctx context.Context, route *routev1.Route, previous string) field.ErrorList {
	at, name := field.NewPath("spec", "tls", "externalCertificate"), admit.ExternalCertificate(route)
	switch {
	case name == "":
		return nil
	case admit.Passthrough(route):
		return field.ErrorList{field.Invalid(at, name, "the pods of a passthrough route serve their own certificate")}
	case route.Spec.TLS.Certificate+route.Spec.TLS.Key != "":
		return field.ErrorList{field.Invalid(at, name, "give either this, or certificate and key")}
	case name == previous:
		return nil
	case len(kubevalidation.IsDNS1123Subdomain(name)) > 0:
		return field.ErrorList{field.Invalid(at, name, "that is not a Secret's name")}
	}

	read := authz.Act{Verb: "get", Resource: "secrets", Namespace: route.Namespace, Name: name}
	who, _ := request.UserFrom(ctx)
	if errs := s.require(ctx, who, read, at, authz.Refusal(who, read)); errs != nil {
		return errs
	}

	advice := fmt.Sprintf("the router may not read this Secret; allow it with `oc create role %[1]s --verb=get,list,watch --resource=secrets --resource-name=%[1]s`"+
		" and `oc create rolebinding %[1]s --role=%[1]s --serviceaccount=%[2]s:%[3]s`", name, inputs.RouterNamespace, inputs.RouterName)
	for _, verb := range []string{"get", "list", "watch"} {
		read.Verb = verb
		if errs := s.require(ctx, inputs.RouterAccount, read, at, advice); errs != nil {
			return errs
		}
	}

	var secret corev1.Secret
	switch err := s.live.Get(ctx, client.ObjectKey{Namespace: route.Namespace, Name: name}, &secret); {
	case apierrors.IsNotFound(err):
		return field.ErrorList{field.NotFound(at, name)}
	case err != nil:
		return field.ErrorList{field.InternalError(at, err)}
	case secret.Type != corev1.SecretTypeTLS:
		return field.ErrorList{field.Invalid(at, name, "the Secret's type must be "+string(corev1.SecretTypeTLS))}
	}
	return nil
}
