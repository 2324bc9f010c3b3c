// Package template is the broker that offers the templates of one project. An instance is a
// TemplateInstance in the project that ordered it.
package template

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"strings"

	templatev1 "github.com/openshift/api/template/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/osb"
)

const (
	// Name is the name of the broker in the catalog.
	Name = "template-service-broker"
	// Namespace holds its records.
	Namespace = "openshift-template-service-broker"

	library = "openshift"
)

// Manifests are the broker's namespace and rights.
//
//go:embed manifests
var Manifests embed.FS

// metadataKeys give the key in a service's metadata for each annotation that has one.
var metadataKeys = map[string]string{
	"iconClass":                          "console.openshift.io/iconClass",
	"openshift.io/display-name":          "displayName",
	"openshift.io/long-description":      "longDescription",
	"openshift.io/provider-display-name": "providerDisplayName",
	"openshift.io/documentation-url":     "documentationUrl",
	"openshift.io/support-url":           "supportUrl",
}

// A Broker is an [osb.Broker].
type Broker struct {
	// Client reads live.
	Client client.Client
}

// Watch calls changed whenever a template on offer changes.
func Watch(mgr manager.Manager, changed func()) error {
	return builder.ControllerManagedBy(mgr).Named("offered-templates").For(&templatev1.Template{}, builder.OnlyMetadata).
		Complete(reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
			if req.Namespace == library {
				changed()
			}
			return reconcile.Result{}, nil
		}))
}

func (b Broker) templates(ctx context.Context) (usable []*templatev1.Template, err error) {
	list := &templatev1.TemplateList{}
	if err := b.Client.List(ctx, list, client.InNamespace(library)); err != nil {
		return nil, fmt.Errorf("listing the templates: %w", err)
	}
	for i := range list.Items {
		if t := &list.Items[i]; !records.Unreadable(t) && t.DeletionTimestamp == nil {
			usable = append(usable, t)
		}
	}
	return usable, nil
}

// Catalog offers each template as a service with one plan.
func (b Broker) Catalog(ctx context.Context, _ *osb.CatalogRequest) (*osb.Catalog, error) {
	templates, err := b.templates(ctx)
	catalog := &osb.Catalog{}
	for _, t := range templates {
		catalog.Services = append(catalog.Services, service(t))
	}
	return catalog, err
}

// Version changes whenever the catalog does.
func (b Broker) Version(ctx context.Context) (string, error) {
	catalog, err := b.Catalog(ctx, nil)
	return brokers.Digest(catalog), err
}

func bindable(t *templatev1.Template) bool {
	return !strings.EqualFold(t.Annotations["template.openshift.io/bindable"], "false")
}

func required(p templatev1.Parameter) bool { return p.Required && p.Generate == "" && p.Value == "" }

func service(t *templatev1.Template) osb.Service {
	s := osb.Service{
		ID: string(t.UID), Name: t.Name, Description: cmp.Or(t.Annotations["description"], "The template "+t.Name),
		Bindable: bindable(t), Metadata: map[string]any{},
	}
	for tag := range strings.SplitSeq(t.Annotations["tags"], ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			s.Tags = append(s.Tags, tag)
		}
	}
	for annotation, key := range metadataKeys {
		if value := t.Annotations[annotation]; value != "" {
			s.Metadata[key] = value
		}
	}
	type property struct {
		Type        string `json:"type"`
		Title       string `json:"title,omitempty"`
		Description string `json:"description,omitempty"`
		Default     string `json:"default,omitempty"`
	}
	properties, order := map[string]property{}, []string{}
	var mandatory []string
	for _, p := range t.Parameters {
		properties[p.Name], order = property{"string", p.DisplayName, p.Description, p.Value}, append(order, p.Name)
		if required(p) {
			mandatory = append(mandatory, p.Name)
		}
	}
	form := map[string]any{"create": map[string]any{"openshift_form_definition": order}}
	s.Plans = []osb.Plan{{
		ID: s.ID, Name: "default", Description: "Default plan", Free: new(true),
		Metadata: map[string]any{"schemas": map[string]any{"service_instance": form}},
		Schemas:  osb.Schemas{Instance: osb.InstanceSchemas{Create: brokers.Schema(properties, mandatory, false)}},
	}}
	return s
}
