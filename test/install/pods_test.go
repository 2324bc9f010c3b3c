package install_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/internal/platform/install/podimage"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

const image, nextImage = "localhost/slipway:test", "localhost/slipway:next"

// life is one installation, from a bare cluster to a purged one.
type life struct {
	*testing.T

	cluster *testcluster.Cluster
	project *testcluster.Project
	broker  *osbtest.Broker
}

// newLife starts a cluster whose node has two versions of the platform's image.
func newLife(t *testing.T) *life {
	l := &life{T: t, cluster: testcluster.Start(t, testcluster.Options{Bare: true, Node: true})}
	l.project = l.cluster.Session(t)
	t.Cleanup(l.showLogs)
	built, err := podimage.Build(testcluster.Binary("slipway"))
	must(t, err)
	l.cluster.LoadImage(t, image, built)
	l.cluster.LoadImage(t, nextImage, built)
	return l
}

func TestTheLifeOfAnInstallation(t *testing.T) {
	t.Parallel()
	l := newLife(t)
	for _, chapter := range []struct {
		name string
		run  func()
	}{
		{"unsuitable clusters are refused", l.refusals},
		{"it installs", l.install},
		{"the main job runs from pods", l.mainJob},
		{"only projects are constrained", l.onlyProjectsAreConstrained},
		{"the console takes a token", l.console},
		{"the operators work", func() { operatorsWork(t, l.project) }},
		{"the router's Service leads to the app", l.routerServes},
		{"the node pulls from the registry", l.nodePulls},
		{"the leader dies in the middle of a provision and a rollout", l.leaderDies},
		{"uninstalling and installing again keeps everything", l.reinstall},
		{"an upgrade prunes and repairs, and keeps what is the user's", l.upgrade},
		{"purging leaves nothing, even of a catalog that is Removed", l.purge},
	} {
		t.Log(chapter.name)
		chapter.run()
	}
}

func (l *life) showLogs() {
	if !l.Failed() {
		return
	}
	logs, _ := filepath.Glob(filepath.Join(l.cluster.Dir, "*", "pods", install.Namespace+"_*", "slipway", "*.log"))
	for _, log := range logs {
		text, _ := os.ReadFile(log)
		l.Logf("The end of %s:\n%s", log, text[max(0, len(text)-2000):])
	}
}

func (l *life) prints(want string, args ...string) {
	l.Helper()
	comesToPrint(l.T, l.project, want, args...)
}

func (l *life) refusals() {
	const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.%s}
spec:
  group: %[1]s
  scope: Cluster
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`
	for group, refusal := range map[string]string{
		"security.internal.openshift.io": "this is an OpenShift cluster",
		"apps.openshift.io":              "other software serves APIs that Slipway would: APIService v1.apps.openshift.io",
	} {
		apply(l.project, crd, group)
		l.prints("", "get", "things."+group)
		l.prints("True", "get", "apiservice", "v1."+group, "-o", "jsonpath={.status.conditions[0].status}")
		refuses(l.T, l.project, refusal, "", "install", "--image", image)
		l.project.OC("delete", "crd", "things."+group)
		l.prints("", "get", "apiservice", "v1."+group, "--ignore-not-found")
	}
	refuses(l.T, l.project, "needs a cluster administrator", "", "install", "--image", image, "--as=someone")
	refuses(l.T, l.project, `no storage class "gold"`, "registry: {storage: {storageClassName: gold}}", "install", "--image", image, "-f", "-")
	l.prints("", "get", "namespace", install.Namespace, "--ignore-not-found")
}

func (l *life) install() {
	values := filepath.Join(l.TempDir(), "values.yaml")
	must(l.T, os.WriteFile(values, []byte("{appsDomain: apps.example.test, registry: {storage: {size: 1Gi}}}"), 0o600))
	l.project.Slipway("install", "--image", image, "-f", values, "--timeout=3m")
	l.prints("2", "get", "deployment/slipway", "-n", install.Namespace, "-o", "jsonpath={.status.readyReplicas}")
	l.prints("apps.example.test", "get", "ingresses.config.openshift.io/cluster", "-o", "jsonpath={.spec.domain}")
	l.everyFrontLeadsToBothPods()

	const asPlatform = "--as=system:serviceaccount:slipway-system:slipway"
	for _, action := range []string{"create clusterrolebindings", "escalate clusterroles", "delete customresourcedefinitions", "patch customresourcedefinitions/other.example.com", "update nodes"} {
		if out, _ := l.project.TryOC(append([]string{"auth", "can-i", asPlatform}, strings.Fields(action)...)...); !strings.HasPrefix(out, "no") {
			l.Errorf("may the platform %s? %s", action, out)
		}
	}
}

func (l *life) everyFrontLeadsToBothPods() {
	plan, err := install.Plan(platform.Contents(platform.Parts()), image, install.Values{})
	must(l.T, err)
	for _, service := range install.Fronts(plan) {
		l.prints("true true", "get", "endpointslices", "-n", service.GetNamespace(), "-l", "kubernetes.io/service-name="+service.GetName(),
			"-o", "jsonpath={.items[*].endpoints[*].conditions.ready}")
	}
}

func (l *life) mainJob() {
	l.project = l.cluster.Project(l.T)
	l.broker = registerBroker(l.T, l.project, l.cluster.Host)
	apply(l.project, instance, "db")
	apply(l.project, binding)
	awaitReady(l.project, "servicebinding/db")
	apply(l.project, app, 1, l.cluster.Busybox(l.T))
	l.project.OC("rollout", "status", "dc/web")
	l.prints("sesame", "rsh", "dc/web", "sh", "-c", "echo $PASSWORD")
}

func (l *life) leader() string {
	return l.project.OC("get", "lease/slipway", "-n", install.Namespace, "-o", "jsonpath={.spec.holderIdentity}")
}

// crash ends the platform in a pod with no chance to clean up or to give up its
// lease. A container's first process takes no SIGKILL from within; on SIGABRT Go exits at once.
func (l *life) crash(name string) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: name}}
	testcluster.Eventually(l.T, func() error {
		must(l.T, l.cluster.Client.Get(l.Context(), client.ObjectKeyFromObject(pod), pod))
		pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{TargetContainerName: install.Name, EphemeralContainerCommon: corev1.EphemeralContainerCommon{
			Name: "crash", Image: l.cluster.Busybox(l.T), Command: []string{"kill", "-ABRT", "1"}, SecurityContext: pod.Spec.Containers[0].SecurityContext,
		}}}
		return l.cluster.Client.SubResource("ephemeralcontainers").Update(l.Context(), pod)
	})
	l.prints("2", "get", "pod", name, "-n", install.Namespace, "-o", "jsonpath={.status.containerStatuses[0]..exitCode}")
}

func (l *life) leaderDies() {
	const newPods = "--selector=deployment=web-2"
	held := make(chan struct{})
	l.broker.Script(osbtest.Provision, osbtest.Reply{Hold: held, Forever: true})
	l.project.OC("set", "env", "dc/web", "HOLD=yes")
	l.prints("Running", "get", "pods", newPods, "-o", "jsonpath={.items[*].status.phase}")
	pod := l.project.OC("get", "pods", newPods, "-o", "jsonpath={.items[*].metadata.name}")
	before := len(l.broker.Requests(osbtest.Provision))
	apply(l.project, instance, "second")
	testcluster.Eventually(l.T, func() error {
		if len(l.broker.Requests(osbtest.Provision)) == before {
			return errors.New("the broker has not been asked")
		}
		return nil
	})
	// Drift, for the next leader to repair.
	l.project.OC("delete", "flowschema", "slipway-records")

	dead := l.leader()
	name, _, _ := strings.Cut(dead, "_")
	l.crash(name)
	close(held)
	l.prints("", "exec", pod, "--", "touch", "/tmp/go") // Its webhook's Service may still lead to the dead pod.
	testcluster.Eventually(l.T, func() error {
		if leader := l.leader(); leader == dead || leader == "" {
			return fmt.Errorf("the leader is %q", leader)
		}
		return nil
	})
	awaitReady(l.project, "serviceinstance/second")
	l.prints("web-1=0 web-2=1", "get", "rc", "-o", "jsonpath={range .items[*]}{.metadata.name}={.spec.replicas} {end}")
	l.project.OC("rollout", "status", "dc/web")
	l.prints(pod, "get", "pods", "-o", "jsonpath={.items[*].metadata.name}")
	l.prints("slipway-records", "get", "flowschema", "slipway-records", "-o", "jsonpath={.metadata.name}")

	id := l.project.OC("get", "serviceinstance/second", "-o", "jsonpath={.spec.externalID}")
	for _, request := range l.broker.Requests(osbtest.Provision)[before:] {
		if request.InstanceID != id {
			l.Errorf("the broker was asked for %s beside %s", request.InstanceID, id)
		}
	}
	if instances := l.broker.Instances(); len(instances) != 2 || len(l.broker.Requests(osbtest.Deprovision)) > 0 {
		l.Errorf("the broker holds %v, after %d deprovisions", instances, len(l.broker.Requests(osbtest.Deprovision)))
	}
}

func (l *life) reinstall() {
	identities := []string{"get", "dc,rc,pods,serviceinstances,servicebindings,secret", "-o", "jsonpath={.items[*].metadata.uid}"}
	guards := []string{"get", "deploymentconfigrecords", "-o", "jsonpath={.items[*].metadata.finalizers[*]}"}
	before, provisions := l.project.OC(identities...), len(l.broker.Requests(osbtest.Provision))
	l.project.OC("patch", "dc/web", "--type=merge", "-p", `{"metadata":{"finalizers":["test.example/hold"]}}`)
	l.prints("records.slipway.internal/guard", guards...)

	owner := l.project.OC("get", "dc/web", "-o", "jsonpath={.metadata.uid}")
	l.project.OC("create", "configmap", "owned")
	l.project.OC("patch", "configmap/owned", "-p", `{"metadata":{"ownerReferences":[{"apiVersion":"apps.openshift.io/v1","kind":"DeploymentConfig","name":"web","uid":"`+owner+`"}]}}`)
	owners := []string{"get", "configmap/owned", "rc/web-2", "-o", "jsonpath={.items[*].metadata.ownerReferences[*].uid}"}

	l.project.Slipway("uninstall")
	l.prints("", owners...) // The garbage collector would take an owner whose API is gone for deleted.
	l.prints("", "get", "pods", "-n", install.Namespace)
	l.prints("", "get", "apiservices,validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterroles", "-l", "slipway.internal/installed")
	l.prints("", guards...)
	l.prints("sesame", "exec", "rc/web-2", "--", "sh", "-c", "echo $PASSWORD")

	l.project.Slipway("install", "--image", image, "--timeout=3m")
	l.prints(before, identities...)
	l.prints(owner+" "+owner, owners...)
	l.prints("records.slipway.internal/guard", guards...)
	l.prints("1Gi", "get", "pvc/slipway-data", "-n", install.Namespace, "-o", "jsonpath={.spec.resources.requests.storage}")
	l.project.OC("set", "env", "dc/web", "HOLD-")
	l.project.OC("rollout", "status", "dc/web")
	l.prints("3", "get", "dc/web", "-o", "jsonpath={.status.latestVersion}")
	if again := len(l.broker.Requests(osbtest.Provision)) - provisions; again > 0 {
		l.Errorf("%d instances were provisioned again", again)
	}
}

func (l *life) purge() {
	refuses(l.T, l.project, "brokers still hold 2 service instances", "", "uninstall", "--purge")
	l.project.OC("delete", "servicebindings,serviceinstances", "--all", "--timeout=3m")
	l.project.OC("patch", "servicecatalogapiserver/cluster", "--type=merge", "-p", `{"spec": {"managementState": "Removed"}}`)
	l.prints("true", "get", "servicecatalogapiserver/cluster", "-o", "jsonpath={.status.removed}")
	l.project.Slipway("uninstall")
	l.project.Slipway("install", "--image", nextImage, "--timeout=3m")
	l.prints("false", "get", "crd/clusterservicebrokers.servicecatalog.k8s.io", "-o", "jsonpath={.spec.versions[*].served}")
	l.project.Slipway("uninstall", "--purge")
	l.prints("", "get", "crds,namespaces,clusterrolebindings", "-l", "slipway.internal/installed")
	l.prints("", "get", "rc,pods")
	l.prints("Active", "get", "namespace", l.project.Name, "-o", "jsonpath={.status.phase}")
	if instances := l.broker.Instances(); len(instances) > 0 {
		l.Errorf("the broker still holds %v", instances)
	}
}
