package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// The template is from OpenShift 3: it has no API groups, and builds its own image.
func TestAPublishedTemplateRuns(t *testing.T) {
	file := filepath.Join(testcluster.Root(), "..", "shared", "corpus", "apps", "radanalyticsio_oshinko-s2i__javabuilddc.json")
	if _, err := os.Stat(file); err != nil {
		t.Skipf("the corpus of published manifests is absent: %v", err)
	}
	t.Parallel()
	c := cluster(t)
	p, router := c.Project(t), c.Status(t).Router
	template := strings.TrimSpace(p.OCWithInput(p.Slipway("convert", "-f", file), "create", "-f", "-", "-o", "jsonpath={.metadata.name}"))
	p.OC("create", "serviceaccount", "oshinko") // The template expects it.
	created := p.OC("new-app", "--template", template, "-p", "APPLICATION_NAME=spark")
	if !strings.Contains(created, `buildconfig.build.openshift.io "spark" created`) {
		t.Fatalf("oc new-app printed %s", created)
	}

	// It has been given no repository, so the test stands in for its build.
	c.PushImage(t, p.Name+"/spark:latest", testcluster.BusyboxImage(t, testcluster.WebScript))
	p.OC("expose", "service", "spark")
	testcluster.Eventually(t, func() error {
		if page, err := throughRouter(t.Context(), router, "spark-"+p.Name+".apps.localhost"); page != "hello" {
			return fmt.Errorf("got %q (%w)", page, err)
		}
		return nil
	})
}
