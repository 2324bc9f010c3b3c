package serveconfig

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"
)

const header = "apiVersion: operator.openshift.io/v1\nkind: GenericOperatorConfig\n"

func TestFilesAreReadOrRefusedByName(t *testing.T) {
	for _, c := range []struct{ text, refusal string }{
		{text: ""},
		{text: "# Nothing yet.\n"},
		{text: header},
		{text: strings.Replace(header, "/v1", "/v1alpha1", 1), refusal: "must be a GenericOperatorConfig of operator.openshift.io/v1"},
		{text: strings.Replace(header, "/v1", "/v2", 1), refusal: `"operator.openshift.io/v2"`},
		{text: "apiVersion: operator.openshift.io/v1\nkind: KubeAPIServer\nspec: {}", refusal: `"KubeAPIServer"`},
		{text: "leaderElection: {disable: true}", refusal: "must be a GenericOperatorConfig"},
		{text: header + "leaderElecton: {}", refusal: `"leaderElecton"`},
		{text: header + "authorization: {disabled: true}", refusal: "authorization.disabled is not supported"},
		{text: header + "servingInfo: {certFile: x}", refusal: "servingInfo.certFile"},
		{text: header + "servingInfo: {minTLSVersion: SSL3}", refusal: "servingInfo.minTLSVersion"},
		{text: header + "leaderElection: {leaseDuration: 5s}", refusal: "must exceed renewDeadline (10s)"},
		{text: "[", refusal: "line 1"},
	} {
		_, err := Parse([]byte(c.text))
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%q gives %v, want %q", c.text, err, c.refusal)
		}
	}
}

func TestFieldsAreCarriedOver(t *testing.T) {
	config, err := Parse([]byte(header + `
servingInfo: {bindAddress: ":1", minTLSVersion: VersionTLS13, requestTimeoutSeconds: 7}
leaderElection: {leaseDuration: 1m}`))
	lease, renew, _ := config.Timing()
	if err != nil || config.Address != ":1" || config.Serving.MinTLSVersion != tls.VersionTLS13 ||
		config.Serving.RequestTimeout != 7*time.Second || lease != time.Minute || renew != 10*time.Second {
		t.Errorf("got %+v: %v", config, err)
	}
}
