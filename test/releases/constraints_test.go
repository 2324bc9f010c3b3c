//go:build linux

package releases

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// The pods of a project that is older than security context constraints keep their images'
// users and get no fsGroup, so the files in its volumes keep their owners and modes.
func TestAnOldProjectsPodsRunAsBefore(t *testing.T) {
	t.Parallel()
	p := testcluster.Start(t, testcluster.Options{Fill: func(dir string) error {
		return run(testcluster.Binary("slipway"), "restore", filepath.Join("testdata", "0.1.0", backupFile), "--data-dir", dir)
	}}).Session(t)

	admitted := func(namespace, want string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			got, err := p.TryOC("run", "probe", "--image=localhost/none", "-n", namespace, "--dry-run=server", "--as=system:serviceaccount:kube-system:replicaset-controller",
				"-o", `go-template={{index .metadata.annotations "openshift.io/scc"}}{{with .spec.securityContext.fsGroup}} fsGroup{{end}}{{with (index .spec.containers 0).securityContext}}{{with .runAsUser}} runAsUser{{end}}{{end}}`)
			if got != want {
				return fmt.Errorf("a pod in %s is admitted as %q, %s; want %q", namespace, got, fmt.Sprint(err), want)
			}
			return nil
		})
	}

	admitted(project, "slipway-legacy")
	p.OC("create", "namespace", "newer")
	admitted("newer", "restricted-v2 fsGroup runAsUser")

	p.OC("label", "namespace", project, "slipway.io/legacy-pod-security-")
	admitted(project, "restricted-v2 fsGroup runAsUser")
}
