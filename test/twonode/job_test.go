//go:build linux

// Package twonode runs the main job on an installed platform with a replica on each of two nodes, and then loses one.
package twonode

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
	"github.com/slipway-project/slipway/internal/platform/install/podimage"
	"github.com/slipway-project/slipway/test/testcluster"
)

var enabled = flag.Bool("twonode", false, "run the test on two nodes")

const (
	platformImage = "localhost/slipway:test"
	inSystem      = "--namespace=slipway-system"
	class         = "localregistry-postgresql-apb"
)

type job struct {
	*testing.T
	*testcluster.Project
	cluster *testcluster.Cluster
	worker  *worker
}

func TestTheMainJobOnTwoNodes(t *testing.T) {
	if !*enabled {
		t.Skip("`make test-two-nodes` runs it")
	}
	c := testcluster.Start(t, testcluster.Options{Bare: true, Node: true})
	j := &job{T: t, Project: c.Session(t), cluster: c, worker: addWorker(t, c)}
	t.Cleanup(j.explain)

	for _, step := range []struct {
		name string
		run  func()
	}{
		{"installing a replica on each node", j.install},
		{"ordering and binding a database", j.order},
		{"building on each node, and running the result on both", j.buildAndRun},
		{"losing the leader's node", j.loseTheLeader},
		{"working on with one node", j.workOn},
	} {
		began := time.Now()
		step.run()
		t.Logf("%s: %.0f s", step.name, time.Since(began).Seconds())
	}
}

// await waits until oc prints these words, in any order.
func (j *job) await(want string, args ...string) {
	j.Helper()
	testcluster.Eventually(j.T, func() error {
		out, err := j.TryOC(args...)
		if got := slices.Sorted(strings.FieldsSeq(out)); err == nil && !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
			return fmt.Errorf("oc %v prints %q, want %q", args, out, want)
		}
		return err
	})
}

func (j *job) apply(manifest string, args ...any) {
	j.OCWithInput(fmt.Sprintf(manifest, args...), "apply", "-f", "-")
}

func (j *job) explain() {
	if !j.Failed() {
		return
	}
	const script = `oc get nodes,pods -A -o wide; oc get events -A --field-selector type=Warning | tail -n 20
		tail -n 12 "$1"/logs/kubelet.log "$1"/logs/pods/slipway-system_*/*/*.log "$2"/logs/pods/slipway-system_*/*/*.log | cut -c1-400`
	cmd := exec.Command("sh", "-c", script, "sh", string(j.worker.dir), j.cluster.Dir)
	cmd.Env = append(os.Environ(), j.Command("oc").Env...)
	out, _ := cmd.CombinedOutput()
	j.Logf("%s", out)
}

// sharedStorage stands for NFS: both nodes see the host's folder.
const sharedStorage = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: shared}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: shared}
spec: {storageClassName: shared, accessModes: [ReadWriteMany], capacity: {storage: 20Gi}, hostPath: {path: %q}}
`

func (j *job) install() {
	image, err := podimage.Build(testcluster.Binary("slipway"))
	must(j.T, err)
	archive := testcluster.Archive(j.T, platformImage, image)
	_, err = j.cluster.Run("image", "load", archive)
	must(j.T, err)
	must(j.T, j.worker.loadImage(archive))
	j.await("True True", "get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
	j.await("", "get", "nodes", "-o", "jsonpath={.items[*].spec.taints}")

	shared, values := filepath.Join(filepath.Dir(j.cluster.Dir), "shared"), filepath.Join(j.TempDir(), "values.yaml")
	must(j.T, os.Mkdir(shared, 0o700))
	must(j.T, os.Chmod(shared, 0o777))
	j.apply(sharedStorage, shared)
	must(j.T, os.WriteFile(values, []byte("registry: {storage: {storageClassName: shared, accessMode: ReadWriteMany}}"), 0o600))
	j.Slipway("install", "--image", platformImage, "-f", values, "--timeout=4m")
	j.await(firstNode+" "+secondNode, "get", "pods", inSystem, "-l", "app.kubernetes.io/name=slipway", "-o", "jsonpath={.items[*].spec.nodeName}")

	j.showNodesTheRegistry()
}

// showNodesTheRegistry does what docs/install.md asks of each node.
func (j *job) showNodesTheRegistry() {
	host, _, _ := strings.Cut(imagestream.Registry, ":")
	address := j.OC("get", "-n", "openshift-image-registry", "service/image-registry", "-o", "jsonpath={.spec.clusterIP}")
	authority := j.OC("extract", inSystem, "secret/slipway-tls", "--keys=ca.crt", "--to=-")
	for _, dir := range []datadir.Dir{datadir.Dir(j.cluster.Dir), j.worker.dir} {
		must(j.T, atomicfile.Write(dir.Path("config", "registries", imagestream.Registry, "ca.crt"), []byte(authority)))
	}

	// A node's /etc is read-only, so this writes the layer beneath.
	addHost := func(root string) error {
		old, err := os.ReadFile(root + "/run/slipway/etc/hosts")
		if err != nil {
			return err
		}
		return os.WriteFile(root+"/run/slipway/etc/hosts", fmt.Appendf(old, "%s %s\n", address, host), 0)
	}
	must(j.T, addHost(fmt.Sprintf("/proc/%d/root", firstPID(j.T, j.cluster))))
	must(j.T, j.worker.Do(func() error { return addHost("") }))
}

func (j *job) replicaOn(node string) string {
	return j.OC("get", "pods", inSystem, "-l", "app.kubernetes.io/name=slipway", "--field-selector=spec.nodeName="+node, "-o", "jsonpath={.items[0].metadata.name}")
}

// registryOn returns a flag that has pushes go to one node's replica.
func (j *job) registryOn(node string) string {
	forward := exec.CommandContext(j.Context(), "oc", "port-forward", "--address=127.0.0.1", inSystem, j.replicaOn(node), ":5000")
	forward.Env = append(os.Environ(), j.Command("oc").Env...)
	out, err := forward.StdoutPipe()
	must(j.T, err)
	must(j.T, forward.Start())
	j.Cleanup(func() { _ = forward.Wait() })

	line, err := bufio.NewReader(out).ReadString('\n')
	must(j.T, err)
	return "--registry=" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}

func (j *job) order() {
	first, second, root := j.registryOn(firstNode), j.registryOn(secondNode), testcluster.Root()
	j.Slipway("image", "push", root+"/.cache/images/postgresql.tar", "openshift/postgresql:latest", first)
	j.Slipway("image", "push", root+"/.cache/images/apb-base.tar", "openshift/apb-base:latest", second)
	// This reads the base image from the replica that did not receive it.
	j.Slipway("bundle", "push", root+"/bundles/postgresql-apb", first)
	j.await(class, "get", "clusterserviceclasses", "-o", `jsonpath={.items[?(@.spec.externalName=="`+class+`")].spec.externalName}`)

	j.OC("new-project", "shop")
	j.Slipway("image", "push", testcluster.Archive(j.T, "localhost/base:1", testcluster.BusyboxImage(j.T, "true")), "shop/base:1", second)
	j.Slipway("provision", "db", "--class", class, "--plan", "dev", "--wait")
	j.Slipway("bind", "db", "--wait")
}

const app = `
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: web}
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web}
spec:
  source: {binary: {}}
  strategy: {dockerStrategy: {from: {kind: ImageStreamTag, name: "base:1"}}}
  output: {to: {kind: ImageStreamTag, name: "web:latest"}}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 2
  selector: {app: web}
  triggers: [{type: ImageChange, imageChangeParams: {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: "web:latest"}}}]
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor,
         labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [deployment]}
      containers:
      - name: web
        image: " "
        command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /www & wait"]
        envFrom: [{secretRef: {name: db}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 8080}]}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: web}
spec: {host: web.test, to: {kind: Service, name: web}}
`

// release builds a page on a node, and waits until it is all that the route serves.
func (j *job) release(page, node string) {
	source := j.TempDir()
	dockerfile := "FROM base\nUSER 0\nRUN mkdir /www && echo " + page + " >/www/index.html\nUSER 1001\n"
	must(j.T, os.WriteFile(filepath.Join(source, "Dockerfile"), []byte(dockerfile), 0o644))
	j.OC("patch", "bc/web", "--type=merge", "-p", `{"spec": {"nodeSelector": {"kubernetes.io/hostname": "`+node+`"}}}`)
	j.OC("start-build", "web", "--from-dir", source, "--wait")

	j.serves(page)
	j.OC("rollout", "status", "dc/web")
}

// serves asks often enough to meet every router and every pod.
func (j *job) serves(page string) {
	j.Helper()
	router := j.OC("get", "service/router", inSystem, "-o", "jsonpath={.spec.clusterIP}")
	curl := []string{fmt.Sprintf("--net=/proc/%d/ns/net", firstPID(j.T, j.cluster)), "curl", "-sS", "-m3", "--noproxy", "*", "-H", "Host: web.test", router}
	testcluster.Eventually(j.T, func() error {
		for range 12 {
			if out, err := (testcluster.Command{Program: "nsenter", Args: curl}).Run(j.Context()); out != page+"\n" {
				return fmt.Errorf("the route answers %.100q (%v), want %q", out, fmt.Sprint(err), page)
			}
		}
		return nil
	})
}

func (j *job) buildAndRun() {
	j.apply(app)
	j.release("one", firstNode)
	j.release("two", secondNode)
	j.await(firstNode+" "+secondNode, "get", "pods", "-l", "app=web", "-o", "jsonpath={.items[*].spec.nodeName}")

	for pod := range strings.FieldsSeq(j.OC("get", "pods", "-l", "app=web", "-o", "name")) {
		j.await("connected", "exec", pod, "--", "sh", "-c", `nc -w2 "$DB_HOST" "$DB_PORT" -e true && echo connected`)
	}
}

func (j *job) leads(node string) error {
	holder, err := j.TryOC("get", "lease/slipway", inSystem, "-o", "jsonpath={.spec.holderIdentity}")
	if err == nil && !strings.HasPrefix(holder, j.replicaOn(node)+"_") {
		err = fmt.Errorf("the leader is %q", holder)
	}
	return err
}

// loseTheLeader stops the second node, since the first holds the control plane.
func (j *job) loseTheLeader() {
	if j.leads(secondNode) != nil {
		j.OC("adm", "cordon", firstNode, secondNode) // Or the deleted pod's successor might take the lease first.
		j.OC("delete", "pod", inSystem, j.replicaOn(firstNode))
		testcluster.Eventually(j.T, func() error { return j.leads(secondNode) })

		j.OC("adm", "uncordon", firstNode, secondNode)
		j.OC("rollout", "status", "deployment/slipway", inSystem)
	}

	j.worker.powerOff()
	testcluster.Eventually(j.T, func() error { return j.leads(firstNode) })
	j.await("Unknown", "get", "node", secondNode, "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].status}`)
	j.serves("two")
	for range 5 {
		j.await("web", "get", "dc/web", "--request-timeout=5s", "-o", "jsonpath={.metadata.name}")
	}
}

func (j *job) workOn() {
	j.release("three", firstNode)
	j.Slipway("provision", "another", "--class", class, "--plan", "dev", "--wait")
}
