// Package templates serves template.openshift.io. Package templating expands a
// template, and package instance makes and removes a TemplateInstance's objects.
package templates

import (
	"context"
	"embed"
	"fmt"
	"strings"

	templatev1 "github.com/openshift/api/template/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Manifests holds the roles that go with the API.
//
//go:embed manifests
var Manifests embed.FS

// Group is template.openshift.io/v1.
var Group = &apiserver.Group{
	Version:     templatev1.GroupVersion,
	AddToScheme: templatev1.Install,
	Stored: []apiserver.Stored{
		{Kind: "Template", Namespaced: true}, {Kind: "TemplateInstance", Namespaced: true}, {Kind: "BrokerTemplateInstance"},
	},
}

// Install adds templates to the server.
func Install(server *apiserver.Server) error {
	templates, err := apiserver.NewStore(server, Group, apiserver.Resource[*templatev1.Template]{
		Name: "templates", Strategy: templateStrategy{}, Columns: templateColumns,
	})
	if err != nil {
		return err
	}
	instances, err := apiserver.NewStore(server, Group, apiserver.Resource[*templatev1.TemplateInstance]{
		Name: "templateinstances", Strategy: instanceStrategy{authorizer: server.Authorizer()}, Columns: instanceColumns,
	})
	if err != nil {
		return err
	}
	brokered, err := apiserver.NewStore(server, Group, apiserver.Resource[*templatev1.BrokerTemplateInstance]{
		Name: "brokertemplateinstances", Columns: brokeredColumns,
	})
	if err != nil {
		return err
	}
	return server.Install(Group, map[string]rest.Storage{
		"templates":                templates,
		"processedtemplates":       processed{apiserver.Virtual[*templatev1.Template]{Namespaced: true}},
		"templateinstances":        instances,
		"templateinstances/status": instances.Subresource(instanceStatusStrategy{}),
		"brokertemplateinstances":  brokered,
	})
}

type templateStrategy struct {
	apiserver.DefaultStrategy[*templatev1.Template]
}

func (templateStrategy) Validate(_ context.Context, t *templatev1.Template) field.ErrorList {
	return append(apiserver.ValidateName(t), templating.ValidateStored(t, nil)...)
}

func (templateStrategy) ValidateUpdate(_ context.Context, t, _ *templatev1.Template) field.ErrorList {
	return templating.ValidateStored(t, nil)
}

var templateColumns = []apiserver.Column[*templatev1.Template]{
	{Name: "Description", Description: "The start of the description annotation.", Value: func(t *templatev1.Template) any {
		line, _, more := strings.Cut(strings.TrimSpace(t.Annotations["description"]), "\n")
		if short := fmt.Sprintf("%.80s", line); more || short != line {
			return short + "..."
		}
		return line
	}},
	{Name: "Parameters", Description: "The number of parameters, and how many have no value.", Value: parametersColumn},
	{Name: "Objects", Type: "integer", Description: "The number of objects.", Value: func(t *templatev1.Template) any { return int64(len(t.Objects)) }},
}

func parametersColumn(t *templatev1.Template) any {
	var blank, generated int
	for _, p := range t.Parameters {
		switch {
		case p.Value != "":
		case p.Generate != "":
			generated++
		default:
			blank++
		}
	}
	switch {
	case blank > 0:
		return fmt.Sprintf("%d (%d blank)", len(t.Parameters), blank)
	case generated > 0:
		return fmt.Sprintf("%d (%d generated)", len(t.Parameters), generated)
	}
	return fmt.Sprintf("%d (all set)", len(t.Parameters))
}

var instanceColumns = []apiserver.Column[*templatev1.TemplateInstance]{
	{Name: "Template", Description: "The name of the template.", Value: func(ti *templatev1.TemplateInstance) any { return ti.Spec.Template.Name }},
	{Name: "Status", Description: "The reason of the Ready condition.", Value: func(ti *templatev1.TemplateInstance) any {
		return templating.Condition(ti, templatev1.TemplateInstanceReady).Reason
	}},
	apiserver.Age[*templatev1.TemplateInstance](),
}

var brokeredColumns = []apiserver.Column[*templatev1.BrokerTemplateInstance]{
	{Name: "Template Instance", Description: "The instance that a broker made.", Value: func(b *templatev1.BrokerTemplateInstance) any {
		return b.Spec.TemplateInstance.Namespace + "/" + b.Spec.TemplateInstance.Name
	}},
}
