package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// Older clients know only OpenAPI v2, of which each group gives kube-apiserver its own part.
func TestEveryGroupIsInOpenAPIV2(t *testing.T) {
	t.Parallel()
	user := cluster(t).Session(t)
	for group, field := range map[string]string{
		"apps": "deploymentconfig.spec.template.spec.containers.image", "authorization": "rolebindings.roleRef", "image": "imagestream.spec.tags",
		"oauth": "oauthaccesstoken.scopes", "project": "project.status.phase", "route": "route.spec.host",
		"security": "scc.runAsUser.type", "template": "template.parameters", "user": "user.fullName",
	} {
		// A cluster is ready once OpenAPI v3 has the groups. kube-apiserver gathers v2 apart from that.
		testcluster.Eventually(t, func() error {
			got, err := user.TryOC("explain", field, "--api-version="+group+".openshift.io/v1", "--output=plaintext-openapiv2")
			if name := field[strings.LastIndex(field, ".")+1:]; err == nil && !strings.Contains(got, name+" <") {
				return fmt.Errorf("%s is explained as %q", field, got)
			}
			return err
		})
	}
}
