// Package apps serves deployment configs and rolls them out.
//
// The rules for a config are in package configs and the decisions of a rollout in package rollout.
// This package connects them to the cluster.
package apps

import (
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes"
	restclient "k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// Manifests holds the roles that go with the API.
//
//go:embed manifests
var Manifests embed.FS

// Group is apps.openshift.io/v1.
var Group = &apiserver.Group{
	Version: appsv1.GroupVersion,
	Stored:  []apiserver.Stored{{Kind: "DeploymentConfig", Namespaced: true}},
	AddToScheme: func(scheme *runtime.Scheme) error {
		scheme.AddTypeDefaultingFunc(&appsv1.DeploymentConfig{}, func(obj any) {
			if dc, ok := obj.(*appsv1.DeploymentConfig); ok {
				configs.SetDefaults(dc)
			}
		})
		return errors.Join(appsv1.Install(scheme), addLogOptions(scheme))
	},
}

type store = apiserver.Store[*appsv1.DeploymentConfig]

// Install adds deployment configs to the server. It reaches the cluster with config, and
// cluster must not be cached.
func Install(server *apiserver.Server, config *restclient.Config, cluster client.Reader) error {
	config = restclient.CopyConfig(config)
	config.WarningHandlerWithContext = passOnWarnings{}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	dcs, err := apiserver.NewStore(server, Group, apiserver.Resource[*appsv1.DeploymentConfig]{
		Name:       "deploymentconfigs",
		ShortNames: []string{"dc"},
		Categories: []string{"all"},
		Strategy:   strategy{kube: kube, authorizer: server.Authorizer()},
		Columns:    columns,
	})
	if err != nil {
		return err
	}
	return server.Install(Group, map[string]rest.Storage{
		"deploymentconfigs":             configREST{dcs},
		"deploymentconfigs/status":      dcs.Subresource(statusStrategy{}),
		"deploymentconfigs/scale":       scaleREST{configs: dcs},
		"deploymentconfigs/instantiate": apiserver.Action(func(r *appsv1.DeploymentRequest) string { return r.Name }, instantiateREST{dcs, cluster}.serve),
		"deploymentconfigs/rollback":    apiserver.Action(func(r *appsv1.DeploymentConfigRollback) string { return r.Name }, rollbackREST{dcs, cluster}.serve),
		"deploymentconfigs/log":         logREST{configs: dcs, cluster: cluster, kube: kube},
	})
}

var columns = []apiserver.Column[*appsv1.DeploymentConfig]{
	{Name: "Revision", Type: "integer", Description: "The number of the latest revision.",
		Value: func(dc *appsv1.DeploymentConfig) any { return dc.Status.LatestVersion }},
	{Name: "Desired", Description: "The number of pods that should run.", Value: desiredColumn},
	{Name: "Current", Type: "integer", Description: "The number of pods of the latest revision.",
		Value: func(dc *appsv1.DeploymentConfig) any { return int64(dc.Status.UpdatedReplicas) }},
	{Name: "Triggered By", Description: "What starts a rollout by itself.", Value: triggersColumn},
	{Name: "Containers", Wide: true, Description: "The containers of the pod template.", Value: func(dc *appsv1.DeploymentConfig) any {
		names, _ := containerColumns(dc)
		return names
	}},
	{Name: "Images", Wide: true, Description: "The images of those containers.", Value: func(dc *appsv1.DeploymentConfig) any {
		_, images := containerColumns(dc)
		return images
	}},
	{Name: "Selector", Wide: true, Description: "The labels that the pods have.",
		Value: func(dc *appsv1.DeploymentConfig) any { return labels.FormatLabels(dc.Spec.Selector) }},
}

func desiredColumn(dc *appsv1.DeploymentConfig) any {
	if dc.Spec.Test {
		return fmt.Sprintf("%d (during test)", dc.Spec.Replicas)
	}
	return fmt.Sprint(dc.Spec.Replicas)
}

func triggersColumn(dc *appsv1.DeploymentConfig) any {
	var triggers []string
	for _, t := range dc.Spec.Triggers {
		switch p := t.ImageChangeParams; {
		case t.Type == appsv1.DeploymentTriggerOnConfigChange:
			triggers = append(triggers, "config")
		case t.Type == appsv1.DeploymentTriggerOnImageChange && p.Automatic:
			triggers = append(triggers, "image("+p.From.Name+")")
		}
	}
	slices.Sort(triggers)
	return strings.Join(slices.Compact(triggers), ",")
}

func containerColumns(dc *appsv1.DeploymentConfig) (names, images string) {
	var n, i []string
	for _, c := range dc.Spec.Template.Spec.Containers {
		n, i = append(n, c.Name), append(i, c.Image)
	}
	return strings.Join(n, ","), strings.Join(i, ",")
}
