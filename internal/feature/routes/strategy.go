package routes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	operatorv1 "github.com/openshift/api/operator/v1"
	routev1 "github.com/openshift/api/route/v1"
	"github.com/openshift/library-go/pkg/route/hostassignment"
	"github.com/openshift/library-go/pkg/route/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubevalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/feature/routes/inputs"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

const generatedAnnotation = hostassignment.HostGeneratedAnnotationKey

type strategy struct {
	domain     func(context.Context) (string, error)
	authorizer authz.Authorizer
	live       client.Client
}

func (strategy) ResetFields() []string { return []string{"status"} }

func (s strategy) PrepareForCreate(ctx context.Context, route *routev1.Route) {
	route.Status, route.Generation = routev1.RouteStatus{}, 1
	s.claim(ctx, route)
}

func (s strategy) PrepareForUpdate(ctx context.Context, route, old *routev1.Route) {
	route.Status = old.Status
	// A manifest without a host keeps the one that the route has.
	if route.Spec.Host == "" {
		route.Spec.Host = old.Spec.Host
	}
	if route.Spec.Host == old.Spec.Host && route.Spec.Subdomain != old.Spec.Subdomain && old.Annotations[generatedAnnotation] == "true" {
		route.Spec.Host = ""
	}

	if route.Spec.Host != old.Spec.Host {
		s.claim(ctx, route)
	} else {
		for _, key := range []string{generatedAnnotation, admit.ClaimedAnnotation} {
			if delete(route.Annotations, key); old.Annotations[key] != "" {
				metav1.SetMetaDataAnnotation(&route.ObjectMeta, key, old.Annotations[key])
			}
		}
	}

	if !equality.Semantic.DeepEqual(route.Spec, old.Spec) {
		route.Generation = old.Generation + 1
	}
}

// claim dates a route's claim to a new host, which it generates if need be.
func (s strategy) claim(ctx context.Context, route *routev1.Route) {
	metav1.SetMetaDataAnnotation(&route.ObjectMeta, admit.ClaimedAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	delete(route.Annotations, generatedAnnotation)
	if route.Spec.Host != "" || admit.Wildcard(route) {
		return
	}

	domain, err := s.domain(ctx)
	if err != nil {
		klog.FromContext(ctx).Error(err, "No host could be generated") // Validation refuses the route.
		return
	}
	route.Spec.Host, route.Annotations[generatedAnnotation] = hostLabel(route)+"."+domain, "true"
}

func hostLabel(route *routev1.Route) string {
	if route.Spec.Subdomain != "" {
		return route.Spec.Subdomain
	}
	label := strings.ReplaceAll(route.Name, ".", "-") + "-" + route.Namespace
	if len(label) > kubevalidation.DNS1123LabelMaxLength {
		sum := sha256.Sum256([]byte(label))
		label = fmt.Sprintf("%.54s-%x", label, sum[:4])
	}
	return label
}

func (s strategy) Validate(ctx context.Context, route *routev1.Route) field.ErrorList {
	errs := validation.ValidateRoute(ctx, withoutSecret(route), nil, nil)
	return slices.Concat(errs, s.validateHost(ctx, route), s.validateSecret(ctx, route, ""))
}

func (s strategy) ValidateUpdate(ctx context.Context, route, old *routev1.Route) field.ErrorList {
	errs := validation.ValidateRouteUpdate(ctx, withoutSecret(route), old, nil, nil)
	if route.Spec.Host != old.Spec.Host {
		errs = append(errs, s.validateHost(ctx, route)...)
	}
	return append(errs, s.validateSecret(ctx, route, admit.ExternalCertificate(old))...)
}

func (s strategy) validateHost(ctx context.Context, route *routev1.Route) field.ErrorList {
	at := field.NewPath("spec", "host")
	switch {
	case route.Spec.Host == "" && !admit.Wildcard(route):
		return field.ErrorList{field.InternalError(at, errors.New("the cluster's domain for apps could not be read; try again"))}
	case route.Spec.Host == "" || route.Annotations[generatedAnnotation] == "true" && route.Spec.Subdomain == "":
		return nil
	}

	who, _ := request.UserFrom(ctx)
	choose := authz.Act{Verb: "create", Group: routev1.GroupName, Resource: "routes", Subresource: "custom-host", Namespace: route.Namespace}
	return s.require(ctx, who, choose, at, "choosing a host takes the right to create routes/custom-host; leave it out to have one generated")
}

// require reports a field as forbidden, with advice, unless who may do act. A role that was granted a moment ago counts.
func (s strategy) require(ctx context.Context, who user.Info, act authz.Act, at *field.Path, advice string) field.ErrorList {
	allowed, err := authz.Allowed(ctx, s.authorizer, who, act)
	switch {
	case err != nil:
		return field.ErrorList{field.InternalError(at, err)}
	case !allowed:
		return field.ErrorList{field.Forbidden(at, advice)}
	}
	return nil
}

func (s strategy) Warnings(ctx context.Context, route *routev1.Route) []string {
	settings := admit.Read(route)
	warnings, refusal := settings.Warnings, settings.Refusal
	if admit.Wildcard(route) && s.wildcardsRefused(ctx) {
		refusal = admit.WildcardsRefused
	}

	if refusal != nil {
		warnings = append(warnings, "the router will not admit this route: "+refusal.Message)
	}
	if route.Spec.Subdomain != "" && route.Annotations[generatedAnnotation] != "true" {
		warnings = append(warnings, "spec.subdomain has no effect, because spec.host is set")
	}
	return warnings
}

func (s strategy) wildcardsRefused(ctx context.Context) bool {
	controller := &unstructured.Unstructured{}
	controller.SetGroupVersionKind(operatorv1.GroupVersion.WithKind("IngressController"))
	return s.live.Get(ctx, inputs.ControllerKey, controller) == nil && !inputs.AllowsWildcards(controller)
}

type statusStrategy struct {
	apiserver.DefaultStrategy[*routev1.Route]
}

func (statusStrategy) ResetFields() []string { return []string{"spec"} }

func (statusStrategy) PrepareForUpdate(_ context.Context, route, old *routev1.Route) {
	route.Spec = old.Spec
	metav1.ResetObjectMetaForStatus(route, old)
}
