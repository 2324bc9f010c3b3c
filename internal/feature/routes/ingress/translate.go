// Package ingress serves Ingresses, by keeping a route for each of their hosts and paths.
package ingress

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/openshift/library-go/pkg/route/hostassignment"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

// observed is an Ingress, with those of the Services and Secrets that it names which exist.
type observed struct {
	ingress  *networkingv1.Ingress
	services map[string]*corev1.Service
	secrets  map[string]*corev1.Secret
}

// routes returns the routes that serve the Ingress, and says what of it is not served.
func (o observed) routes() (routes []*routev1.Route, problems []string) {
	if o.ingress.Spec.DefaultBackend != nil {
		problems = append(problems, "spec.defaultBackend has no effect; add a rule with the path /")
	}

	for i, rule := range o.ingress.Spec.Rules {
		if rule.Host == "" || rule.HTTP == nil {
			problems = append(problems, fmt.Sprintf("spec.rules[%d] is not served: it needs a host and http.paths", i))
			continue
		}

		for _, path := range rule.HTTP.Paths {
			route, err := o.route(rule.Host, path)
			if err == nil && slices.ContainsFunc(routes, func(other *routev1.Route) bool { return other.Name == route.Name }) {
				err = errors.New("an earlier rule has the same host and path")
			}
			if err != nil {
				problems = append(problems, fmt.Sprintf("%s%s is not served: %v", rule.Host, path.Path, err))
				continue
			}
			routes = append(routes, route)
		}
	}

	if len(routes) > 0 {
		problems = append(problems, admit.Read(routes[0]).Warnings...)
	}
	return routes, problems
}

func (o observed) route(host string, path networkingv1.HTTPIngressPath) (*routev1.Route, error) {
	if ptr.Deref(path.PathType, "") == networkingv1.PathTypeExact {
		return nil, errors.New("routes match by prefix; set pathType to Prefix")
	}
	backend := path.Backend.Service
	if backend == nil {
		return nil, errors.New("its backend must be a service")
	}
	port, err := o.port(backend)
	if err != nil {
		return nil, err
	}
	tls, err := o.tls(host)
	if err != nil {
		return nil, err
	}

	route := &routev1.Route{ObjectMeta: o.meta(host, path.Path), Spec: routev1.RouteSpec{
		Host: host, Path: path.Path, Port: port, TLS: tls, WildcardPolicy: routev1.WildcardPolicyNone,
		To: routev1.RouteTargetReference{Kind: "Service", Name: backend.Name, Weight: new(int32(100))},
	}}
	if domain, wildcard := strings.CutPrefix(host, "*."); wildcard {
		route.Spec.Host, route.Spec.WildcardPolicy = "wildcard."+domain, routev1.WildcardPolicySubdomain
	}
	if admit.Passthrough(route) && route.Spec.Path != "" {
		return nil, errors.New("with passthrough, the path must be empty and pathType ImplementationSpecific")
	}
	return route, nil
}

func (o observed) meta(host, path string) metav1.ObjectMeta {
	annotations := maps.Clone(o.ingress.Annotations)
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, hostassignment.HostGeneratedAnnotationKey, admit.ClaimedAnnotation} {
		delete(annotations, key)
	}

	sum := sha256.Sum256([]byte(string(o.ingress.UID) + host + path))
	return metav1.ObjectMeta{
		Namespace: o.ingress.Namespace, Name: fmt.Sprintf("%s-%x", strings.TrimRight(fmt.Sprintf("%.54s", o.ingress.Name), ".-"), sum[:4]),
		Labels: o.ingress.Labels, Annotations: annotations, OwnerReferences: ownedBy(o.ingress),
	}
}

func ownedBy(ingress *networkingv1.Ingress) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "Ingress", Name: ingress.Name, UID: ingress.UID, Controller: new(true),
	}}
}

// port returns nil for a Service's only port, if that has no name.
func (o observed) port(backend *networkingv1.IngressServiceBackend) (*routev1.RoutePort, error) {
	service := o.services[backend.Name]
	if service == nil {
		return nil, fmt.Errorf("the service %s does not exist", backend.Name)
	}

	for _, port := range service.Spec.Ports {
		matches := port.Port == backend.Port.Number || port.Name != "" && port.Name == backend.Port.Name
		switch {
		case !matches || port.Protocol != corev1.ProtocolTCP:
		case port.Name == "":
			return nil, nil
		default:
			return &routev1.RoutePort{TargetPort: intstr.FromString(port.Name)}, nil
		}
	}
	return nil, fmt.Errorf("the service %s has no TCP port %s", backend.Name, cmp.Or(backend.Port.Name, fmt.Sprint(backend.Port.Number)))
}

// tls returns nil for a host that is served in plain HTTP. The route names the Secret and holds no
// copy of its key, which whoever may view routes could read.
func (o observed) tls(host string) (*routev1.TLSConfig, error) {
	annotated := routev1.TLSTerminationType(o.ingress.Annotations[admit.TerminationAnnotation])
	config := &routev1.TLSConfig{Termination: cmp.Or(annotated, routev1.TLSTerminationEdge), InsecureEdgeTerminationPolicy: routev1.InsecureEdgeTerminationPolicyRedirect}
	switch config.Termination {
	case routev1.TLSTerminationPassthrough:
		return config, nil
	case routev1.TLSTerminationEdge, routev1.TLSTerminationReencrypt:
	default:
		return nil, fmt.Errorf("the annotation %s must be edge, reencrypt or passthrough", admit.TerminationAnnotation)
	}

	entry := tlsEntry(o.ingress, host)
	if entry == nil && annotated == "" {
		return nil, nil
	}
	if entry != nil && entry.SecretName != "" {
		if secret := o.secrets[entry.SecretName]; secret == nil || secret.Type != corev1.SecretTypeTLS {
			return nil, fmt.Errorf("there is no Secret %s of the type %s", entry.SecretName, corev1.SecretTypeTLS)
		}
		config.ExternalCertificate = &routev1.LocalObjectReference{Name: entry.SecretName}
	}

	if name := o.ingress.Annotations[admit.DestinationCAAnnotation]; name != "" && config.Termination == routev1.TLSTerminationReencrypt {
		if config.DestinationCACertificate = certificatesIn(o.secrets[name]); config.DestinationCACertificate == "" {
			return nil, fmt.Errorf("there is no Secret %s with a certificate in %s", name, corev1.TLSCertKey)
		}
	}
	return config, nil
}

// tlsEntry returns the entry that names a host, or else its wildcard, or else no host.
func tlsEntry(ingress *networkingv1.Ingress, host string) *networkingv1.IngressTLS {
	for _, wanted := range []string{host, admit.WildcardOf(host), ""} {
		for i, entry := range ingress.Spec.TLS {
			if slices.Contains(entry.Hosts, wanted) || wanted == "" && len(entry.Hosts) == 0 {
				return &ingress.Spec.TLS[i]
			}
		}
	}
	return nil
}

// certificatesIn leaves out anything else that the key holds, since it is copied to a route.
func certificatesIn(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	certificates, err := cert.ParseCertsPEM(secret.Data[corev1.TLSCertKey])
	if err != nil {
		return ""
	}

	encoded, _ := cert.EncodeCertificates(certificates...)
	return string(encoded)
}
