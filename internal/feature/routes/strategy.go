package routes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/openshift/library-go/pkg/route/hostassignment"
	"github.com/openshift/library-go/pkg/route/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

const generatedAnnotation = hostassignment.HostGeneratedAnnotationKey

type strategy struct {
	domain     func(context.Context) (string, error)
	authorizer authorizer.Authorizer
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
	if route.Spec.Host != "" || route.Spec.WildcardPolicy == routev1.WildcardPolicySubdomain {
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
	return append(validation.ValidateRoute(ctx, withoutSecret(route), nil, nil), s.validateHost(ctx, route)...)
}

func (s strategy) ValidateUpdate(ctx context.Context, route, old *routev1.Route) field.ErrorList {
	errs := validation.ValidateRouteUpdate(ctx, withoutSecret(route), old, nil, nil)
	if route.Spec.Host != old.Spec.Host {
		errs = append(errs, s.validateHost(ctx, route)...)
	}
	return errs
}

// withoutSecret hides externalCertificate, for which the library would look for OpenShift's router. Such a route is not admitted.
func withoutSecret(route *routev1.Route) *routev1.Route {
	if route.Spec.TLS != nil && route.Spec.TLS.ExternalCertificate != nil {
		route = route.DeepCopy()
		route.Spec.TLS.ExternalCertificate = nil
	}
	return route
}

func (s strategy) validateHost(ctx context.Context, route *routev1.Route) field.ErrorList {
	at := field.NewPath("spec", "host")
	switch {
	case route.Spec.Host == "" && route.Spec.WildcardPolicy != routev1.WildcardPolicySubdomain:
		return field.ErrorList{field.InternalError(at, errors.New("the cluster's domain for apps could not be read; try again"))}
	case route.Spec.Host == "" || route.Annotations[generatedAnnotation] == "true" && route.Spec.Subdomain == "":
		return nil
	}
	who, _ := request.UserFrom(ctx)
	decision, _, err := s.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: who, Verb: "create", ResourceRequest: true, APIGroup: routev1.GroupName, Resource: "routes", Subresource: "custom-host", Namespace: route.Namespace,
	})
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return field.ErrorList{field.InternalError(at, err)}
	}
	return field.ErrorList{field.Forbidden(at, "choosing a host takes the right to create routes/custom-host; leave it out to have one generated")}
}

func (strategy) Warnings(_ context.Context, route *routev1.Route) []string {
	settings := admit.Read(route)
	warnings := settings.Warnings
	if settings.Refusal != nil {
		warnings = append(warnings, "the router will not admit this route: "+settings.Refusal.Message)
	}
	if route.Spec.Subdomain != "" && route.Annotations[generatedAnnotation] != "true" {
		warnings = append(warnings, "spec.subdomain has no effect, because spec.host is set")
	}
	return warnings
}

type statusStrategy struct {
	apiserver.DefaultStrategy[*routev1.Route]
}

func (statusStrategy) ResetFields() []string { return []string{"spec"} }

func (statusStrategy) PrepareForUpdate(_ context.Context, route, old *routev1.Route) {
	route.Spec = old.Spec
	metav1.ResetObjectMetaForStatus(route, old)
}
