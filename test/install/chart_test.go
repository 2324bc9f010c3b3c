package install_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/internal/version"
	"github.com/slipway-project/slipway/test/testcluster"
)

var chart = filepath.Join(testcluster.Root(), "packaging", "chart", "slipway")

// helm runs the real Helm, with no settings of the user's.
func helm(t *testing.T, kubeconfig string, args ...string) (string, error) {
	home := t.TempDir()
	return testcluster.Command{Program: "helm", Args: args, Env: []string{
		"KUBECONFIG=" + kubeconfig, "KUBECACHEDIR=" + home, "HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home,
	}}.Run(t.Context())
}

func TestTheChartIsOfThisVersionAndRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("helm"); err != nil && testing.Short() {
		t.Skip("needs Helm; `make test` installs it")
	}
	none := filepath.Join(t.TempDir(), "none")
	about, err := helm(t, none, "show", "chart", chart)
	if want := "ersion: " + version.String() + "\n"; err != nil || strings.Count(about, want) != 2 {
		t.Errorf("the chart is\n%s%v", about, err)
	}
	_, err = helm(t, none, "lint", "--strict", chart, "--kube-version=1.34.0", "--namespace="+install.Namespace, "--set=image="+image)
	must(t, err)

	for flag, want := range map[string]string{"--namespace=" + install.Namespace: "set the value image", "--set=image=" + image: "--namespace slipway-system"} {
		if _, err := helm(t, none, "template", chart, "--kube-version=1.34.0", flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with only %s: %v", flag, err)
		}
	}
}

func TestHelmInstallsUpgradesAndUninstalls(t *testing.T) {
	t.Parallel()
	l := newLife(t)
	const own = "--namespace=" + install.Namespace
	release := func(args ...string) error {
		_, err := helm(l.T, l.cluster.Kubeconfig, append(args, own, "--timeout=4m")...)
		return err
	}
	installer := []string{"get", "clusterrolebinding.rbac/slipway-installer", "--ignore-not-found", "-o", "name"}

	must(l.T, release("install", "slipway", chart, "--create-namespace", "--set=image="+image, "--set=registry.storage.size=1Gi"))
	l.prints("", installer...)
	l.prints("1Gi", "get", own, "pvc/slipway-data", "-o", "jsonpath={.spec.resources.requests.storage}")
	l.project = l.cluster.Project(l.T)
	l.project.OC("create", "secret", "generic", "db")
	apply(l.project, app, 1, l.cluster.Busybox(l.T))
	l.project.OC("rollout", "status", "dc/web")
	pods := []string{"get", "pods", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].status.phase}"}
	running := l.project.OC(pods...)
	t.Run("with an older node, projects pull every time", func(t *testing.T) { olderNode(t, l.project) })

	l.builds()

	if err := release("upgrade", "slipway", chart, "--reuse-values", "--set=appDomain=typo"); err == nil || !strings.Contains(err.Error(), `unknown field \"appDomain\"`) {
		l.Errorf("an unknown value gives %v", err)
	}
	l.prints("", installer...)
	must(l.T, release("upgrade", "slipway", chart, "--set=image="+nextImage, "--set=registry.storage.size=1Gi", "--set=appsDomain=helm.example.test"))
	l.prints(nextImage, "get", own, "deployment/slipway", "-o", "jsonpath={.spec.template.spec.containers[0].image}")
	l.prints("helm.example.test", "get", "ingresses.config.openshift.io/cluster", "-o", "jsonpath={.spec.domain}")

	must(l.T, release("uninstall", "slipway"))
	l.prints("", "get", own, "deployments,jobs", "-o", "name")
	l.prints("", "get", "apiservices,mutatingwebhookconfigurations,clusterroles.rbac", "-l", "slipway.internal/installed")
	l.prints("", installer...)
	l.prints(running, pods...)
}

// builds needs the builder that the platform's image carries. It works in a project of its own.
func (l *life) builds() {
	own := *l
	own.project = l.cluster.Project(l.T)
	own.nodePulls()
	own.project.OC("new-build", "--binary", "--name=site", "--strategy=docker")
	own.project.OC("start-build", "site", "--wait", "--from-dir", testcluster.BusyboxSite(l.T, "FROM scratch\nCOPY . /\nRUN [\"/busybox\", \"true\"]"))
	own.prints("site:latest", "get", "istag/site:latest", "-o", "jsonpath={.metadata.name}")
}
