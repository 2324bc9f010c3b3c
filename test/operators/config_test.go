package operators

import (
	"fmt"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestEveryOperatorReportsAndOCKnowsTheVersion(t *testing.T) {
	c := cluster(t)
	admin := c.Session(t)
	testcluster.Eventually(t, func() error {
		var all configv1.ClusterOperatorList
		if err := c.Client.List(t.Context(), &all); err != nil || len(all.Items) != len(kinds.Operators()) {
			return fmt.Errorf("there are %d cluster operators: %w", len(all.Items), err)
		}
		return nil
	})
	admin.OC("wait", "clusteroperators", "--all", "--for=condition=Available", "--timeout=2m")
	version := admin.OC("get", "clusteroperator/kube-apiserver", "-o", "jsonpath={.status.versions[0].version}")
	awaitOutput(t, admin, "Server Version: "+version+"\n", "version")
	awaitOutput(t, admin, `["172.30.0.0/16"]`, "get", kinds.Network.String(), "-o", "jsonpath={.status.serviceNetwork}")
	awaitOutput(t, admin, "image-registry.openshift-image-registry.svc:5000", "get", kinds.Image.String(), "-o", "jsonpath={.status.internalRegistryHostname}")
	if status := await(t, kinds.KubeAPIServer, settled); status.NodeStatuses[0].CurrentRevision == 0 {
		t.Errorf("kube-apiserver runs no revision: %+v", status)
	}
}

func TestADeletedObjectComesBackAsShipped(t *testing.T) {
	admin := cluster(t).Session(t)
	for _, kind := range []*kinds.Kind{kinds.OpenShiftAPIServer, kinds.Network, kinds.APIServer, kinds.Project} {
		admin.OC("delete", "--wait=false", kind.String())
		awaitOutput(t, admin, "cluster", "get", kind.String(), "-o", "name")
	}
	await(t, kinds.OpenShiftAPIServer, settled)
}

func TestNoFieldIsSilentlyIgnored(t *testing.T) {
	admin := cluster(t).Session(t)
	for _, tc := range []struct {
		kind       *kinds.Kind
		spec, want string
		refused    bool
	}{
		{kinds.APIServer, `{"encryption": {"type": "aescbc"}}`, "Warning: spec.encryption is stored, but", false},
		{kinds.APIServer, `{"clientCA": {"name": ""}, "tlsSecurityProfile": {"type": "Modern", "modern": {}}}`, "", false},
		{kinds.APIServer, `{"tlsSecurityProfile": {"type": "Custom"}}`, "minTLSVersion: Required", true},
		{kinds.APIServer, `{"additionalCORSAllowedOrigins": ["example.com"]}`, "where the host starts and ends", true},
		{kinds.APIServer, `{"audit": {"profile": "Everything"}}`, "Unsupported value", true},
		{kinds.Image, `{"registrySources": {"containerRuntimeSearchRegistries": ["a.example"]}}`, "containerRuntimeSearchRegistries is stored, but", false},
		{kinds.Image, `{"registrySources": {"blockedRegistries": ["*.example", "a.example/team"]}}`, "", false},
		{kinds.Image, `{"registrySources": {"blockedRegistries": ["../up"]}}`, "must be like quay.io", true},
		{kinds.Image, `{"registrySources": {"blockedRegistries": ["a.example"], "allowedRegistries": ["b.example"]}}`, "together", true},
		{kinds.Image, `{"additionalTrustedCA": 5}`, "cannot unmarshal", true},
		{kinds.Ingress, `{"domain": "Not A Domain"}`, "spec.domain: Invalid", true},
		{kinds.Ingress, `{"appsDomain": "Not A Domain", "appsdomain": "a.example"}`, "spec.appsDomain: Invalid", true},
		{kinds.Network, `{"serviceNetwork": ["10.0.0.0/8"]}`, "spec.serviceNetwork is stored, but", false},
		{kinds.OpenShiftAPIServer, `{"managementState": "Removed"}`, "stays Managed", false},
		{kinds.OpenShiftAPIServer, `{"unsupportedConfigOverrides": {"a": 1}}`, "spec.unsupportedConfigOverrides is stored, but", false},
		{kinds.KubeAPIServer, `{"unsupportedConfigOverrides": {"servingInfo": {"bindAddress": ":1"}}}`, "servingInfo.bindAddress is stored, but", false},
		{kinds.KubeAPIServer, `{"unsupportedConfigOverrides": {"apiServerArguments": {"etcd-prefix": ["/x"]}}}`, "cannot be overridden", true},
	} {
		testcluster.Eventually(t, func() error {
			_, said, err := admin.Command("oc", "patch", tc.kind.String(), "--dry-run=server", "--type=merge", "-p", `{"spec":`+tc.spec+`}`).Outputs(t.Context())
			if (err != nil) != tc.refused || !strings.Contains(said, tc.want) || tc.want == "" && said != "" {
				return fmt.Errorf("%s gives %q, %s; want %q", tc.spec, said, fmt.Sprint(err), tc.want)
			}
			return nil
		})
	}
}

func TestARequiredPartCannotBeRemoved(t *testing.T) {
	patch(t, kinds.OpenShiftAPIServer, `{"managementState": "Removed"}`)
	await(t, kinds.OpenShiftAPIServer, reports("\nAvailable=True AsExpected", "\nDegraded=True ManagementState_Unsupported"))
	patch(t, kinds.OpenShiftAPIServer, `{"managementState": "Managed"}`)
	await(t, kinds.OpenShiftAPIServer, settled)
}

func TestTheAppsDomainNamesNewRoutes(t *testing.T) {
	p := cluster(t).Project(t)
	awaitOutput(t, p, "apps.localhost", "get", kinds.Ingress.String(), "-o", "jsonpath={.spec.domain}")
	patch(t, kinds.Ingress, `{"domain": "apps.example.test"}`)
	defer patch(t, kinds.Ingress, `{"domain": null}`)
	p.OC("create", "route", "edge", "web", "--service=web", "--port=80")
	if host := p.OC("get", "route/web", "-o", "jsonpath={.spec.host}"); host != "web-"+p.Name+".apps.example.test" {
		t.Errorf("the route's host is %q", host)
	}
	awaitOutput(t, p, "apps.example.test", "get", "-n", kinds.IngressController.Key.Namespace, "ingresscontroller/default", "-o", "jsonpath={.status.domain}")
}

func TestTheProjectTemplateFillsNewProjects(t *testing.T) {
	admin := cluster(t).Session(t)
	patch(t, kinds.Project, `{"projectRequestTemplate": {"name": "project-request"}}`)
	defer patch(t, kinds.Project, `{"projectRequestTemplate": null}`)
	await(t, kinds.OpenShiftAPIServer, reports("Degraded=True Operand_ProjectTemplateUnusable", "not found"))
	if _, err := admin.TryOC("new-project", "too-early"); err == nil || !strings.Contains(err.Error(), "openshift-config/project-request") {
		t.Errorf("without the template: %v", err)
	}

	admin.OCWithInput(admin.OC("adm", "create-bootstrap-project-template", "-o", "yaml"), "create", "-n", kinds.ConfigNamespace, "-f", "-")
	admin.OC("patch", "-n", kinds.ConfigNamespace, "template/project-request", "--type=json", "-p", `[
		{"op": "add", "path": "/objects/0/metadata/labels", "value": {"team": "${PROJECT_NAME}"}},
		{"op": "add", "path": "/objects/-", "value": {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "small"}, "spec": {"hard": {"pods": "3"}}}}]`)
	admin.OC("new-project", "furnished", "--display-name=Furnished")
	for want, args := range map[string][]string{
		"3":                   {"quota/small", "jsonpath={.spec.hard.pods}"},
		"furnished Furnished": {"project/furnished", `jsonpath={.metadata.labels.team} {.metadata.annotations.openshift\.io/display-name}`},
		"system:admin":        {"rolebinding.rbac/admin", "jsonpath={.subjects[0].name}"},
	} {
		if got := admin.OC("get", "-n", "furnished", args[0], "-o", args[1]); got != want {
			t.Errorf("%v is %q; want %q", args, got, want)
		}
	}
}
