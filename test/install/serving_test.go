package install_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
)

const registryName = "image-registry.openshift-image-registry.svc"

// operatorsWork holds on any cluster that did not come with the platform.
func operatorsWork(t *testing.T, p *testcluster.Project) {
	t.Helper()
	const config = "images.config.openshift.io/cluster"
	testcluster.Eventually(t, func() error {
		states, err := p.TryOC("get", "clusteroperators", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.conditions[0:3].status}{"\n"}{end}`)
		if all := strings.Count(states, "\n"); err == nil && (all < 8 || strings.Count(states, " True False False\n") != all) {
			return fmt.Errorf("the operators are\n%s", states)
		}
		return err
	})
	comesToPrint(t, p, "172.30.0.0/16", "get", "networks.config.openshift.io/cluster", "-o", "jsonpath={.status.serviceNetwork[*]}")
	if version := p.OC("version"); !strings.Contains(version, "Server Version: ") {
		t.Errorf("oc version prints %s", version)
	}
	observed := []string{"get", "kubeapiserver/cluster", "-o", "jsonpath={.spec.observedConfig.imagePolicyConfig.allowedRegistriesForImport[*].domainName}"}
	tag := []string{"tag", "--reference", "elsewhere.invalid/app:1", "app:1"}
	p.OC("patch", config, "--type=merge", "-p", `{"spec": {"allowedRegistriesForImport": [{"domainName": "only.invalid"}]}}`)
	comesToPrint(t, p, "only.invalid", observed...)
	refuses(t, p, "only.invalid", "", tag...)
	p.OC("patch", config, "--type=merge", "-p", `{"spec": {"allowedRegistriesForImport": null}}`)
	comesToPrint(t, p, "", observed...)
	p.Slipway(tag...)
}

func (l *life) routerServes() {
	l.project.OC("expose", "dc/web", "--port=8080")
	l.project.OC("expose", "service/web")
	l.reachesTheApp("web-" + l.project.Name + ".apps.example.test")
}

func (l *life) reachesTheApp(host string) {
	l.Helper()
	l.prints("hello", "rsh", "dc/web", "timeout", "5", "wget", "-qO-", "--header=Host: "+host, "http://router."+install.Namespace+".svc")
}

// nodeSetUp does to the node what docs/install.md asks. The embedded node's
// /etc is read-only, so it writes the layer beneath, and the other folder in containerd's config_path.
const nodeSetUp = `
apiVersion: v1
kind: Pod
metadata: {name: set-up, namespace: kube-system}
spec:
  restartPolicy: Never
  volumes:
  - {name: hosts, hostPath: {path: /run/slipway/etc/hosts, type: File}}
  - {name: certs, hostPath: {path: /var/lib/slipway/config/registries, type: DirectoryOrCreate}}
  containers:
  - name: set-up
    image: %s
    securityContext: {runAsUser: 0}
    volumeMounts: [{name: hosts, mountPath: /hosts}, {name: certs, mountPath: /certs.d}]
    env: [{name: NAME, value: %q}, {name: ADDRESS, value: %q}, {name: CA, value: %q}]
    command: [sh, -ec, 'echo $ADDRESS $NAME >> /hosts; mkdir /certs.d/$NAME:5000; echo $CA | base64 -d > /certs.d/$NAME:5000/ca.crt']
`

func (l *life) nodePulls() {
	apply(l.cluster.Session(l.T), nodeSetUp, l.cluster.Busybox(l.T), registryName,
		l.project.OC("get", "-n", "openshift-image-registry", "service/image-registry", "-o", "jsonpath={.spec.clusterIP}"),
		l.project.OC("get", "-n", install.Namespace, "secret/slipway-tls", "-o", `jsonpath={.data.ca\.crt}`))
	archive := testcluster.Archive(l.T, "localhost/pushed:1", testcluster.BusyboxImage(l.T, "echo pulled"))
	l.project.Slipway("image", "push", archive, "pushed:1", "--registry", l.forward("deployment/slipway", "5000"))
	l.prints("Succeeded", "get", "-n", "kube-system", "pod/set-up", "-o", "jsonpath={.status.phase}")
	l.project.OC("run", "pushed", "--restart=Never", "--image", fmt.Sprintf("%s:5000/%s/pushed:1", registryName, l.project.Name))
	l.prints("pulled", "logs", "pod/pushed")
	l.project.OC("delete", "pod/pushed")
}

func (l *life) forward(target, port string) (address string) {
	forward := exec.CommandContext(l.Context(), "oc", "port-forward", "--address=127.0.0.1", "-n", install.Namespace, target, ":"+port)
	forward.Env = append(os.Environ(), l.project.Command("oc").Env...)
	out, err := forward.StdoutPipe()
	must(l.T, err)
	must(l.T, forward.Start())
	l.Cleanup(func() { _ = forward.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	must(l.T, err)
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}
