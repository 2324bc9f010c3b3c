package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-project/slipway/test/testcluster"
)

// This app stops at once when it is told to, so a request that reaches it afterwards fails.
const triggeredConfig = `apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 2
  triggers: [{type: ConfigChange}, {type: ImageChange, imageChangeParams: {automatic: true, containerNames: [web], from: {name: "web:latest"}}}]
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: " ", readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {deploymentconfig: web}, ports: [{port: 8080}]}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web}, minReplicas: 2, maxReplicas: 2}
`

func awaitListing(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if out, err := p.TryOC(args...); err != nil || strings.TrimSpace(out) != want {
			return fmt.Errorf("oc %v gives %q, %s; want %q", args, out, fmt.Sprint(err), want)
		}
		return nil
	})
}

func awaitFirstRollout(t *testing.T, p *testcluster.Project) {
	t.Helper()
	awaitListing(t, p, "Complete", "get", "rc/web-1", "-o", `jsonpath={.metadata.annotations.openshift\.io/deployment\.phase}`)
}

// interrupt runs `slipway migrate`, and kills it once the cluster shows that it has got so far.
func interrupt(t *testing.T, p *testcluster.Project, reached func(), args ...string) {
	t.Helper()
	ctx, kill := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		_, _ = p.Command(testcluster.Binary("slipway"), append([]string{"migrate", "dc/web"}, args...)...).Run(ctx)
	})
	defer running.Wait()
	defer kill()
	reached()
}

func TestMigratingLosesNoRequestAndResumes(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, router := c.Project(t), c.Status(t).Router
	c.PushImage(t, p.Name+"/web:latest", testcluster.BusyboxImage(t, testcluster.WebScript))
	p.OCWithInput(triggeredConfig, "create", "-f", "-")
	p.OC("expose", "service/web")
	awaitFirstRollout(t, p)
	page := func(want string) error {
		if got, err := throughRouter(t.Context(), router, "web-"+p.Name+".apps.localhost"); err != nil || got != want {
			return fmt.Errorf("the page is %q, %s; want %q", got, fmt.Sprint(err), want)
		}
		return nil
	}
	testcluster.Eventually(t, func() error { return page("hello") })

	if out := p.Slipway("migrate", "dc/web", "--dry-run"); !strings.Contains(out, "kind: Deployment\n") {
		t.Errorf("the dry run prints %s", out)
	}
	awaitListing(t, p, "", "get", "deployments", "-o", "name")

	traffic, stop := context.WithTimeout(t.Context(), 3*testcluster.Patience)
	var client sync.WaitGroup
	defer client.Wait()
	defer stop()
	client.Go(func() {
		for ; traffic.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if err := page("hello"); err != nil {
				t.Error(err)
				return
			}
		}
	})

	oldPods := strings.Fields(p.OC("get", "pods", "-l", "deployment", "-o", "name"))
	interrupt(t, p, func() { awaitListing(t, p, "deployment.apps/web", "get", "deployments", "-o", "name") }, "--drain=1h")
	interrupt(t, p, func() { awaitListing(t, p, "", "get", "dc,rc", "-o", "name") }, "--drain=1h")
	if len(oldPods) == 0 {
		t.Fatal("the config had no pods")
	}
	for _, pod := range oldPods {
		if state := p.OC("get", pod, "-o", "jsonpath={.status.phase}{.metadata.deletionTimestamp}{.metadata.ownerReferences}"); state != "Running" {
			t.Errorf("%s must run on, with no owner, until it is drained; it is %s", pod, state)
		}
	}
	p.Slipway("migrate", "dc/web")
	awaitListing(t, p, "ReplicaSet ReplicaSet", "get", "pods", "-o", "jsonpath={.items[*].metadata.ownerReferences[0].kind}")
	awaitListing(t, p, "", "get", "pods", "-l", "deployment", "-o", "name")
	stop()
	client.Wait()

	awaitListing(t, p, "Deployment", "get", "hpa/web", "-o", "jsonpath={.spec.scaleTargetRef.kind}")
	c.PushImage(t, p.Name+"/web:latest", testcluster.BusyboxImage(t, strings.Replace(testcluster.WebScript, "hello", "moved", 1)))
	testcluster.Eventually(t, func() error { return page("moved") })
}

// Each pod takes the claim by making a folder, and keeps it for a moment after it is told to stop. A Deployment's pod
// is ready only once a file says so.
const recreatedConfig = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 1
  strategy: {type: Recreate, recreateParams: {post: {failurePolicy: Ignore, execNewPod: {command: ["true"]}}}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      containers:
      - name: web
        image: %s
        command: [sh, -c, 'trap "sleep 1; rmdir /data/writer; exit" TERM; mkdir /data/writer || touch /data/clash; while :; do sleep 0.2; done']
        volumeMounts: [{name: data, mountPath: /data}]
        readinessProbe: {exec: {command: [sh, -c, 'hostname | grep -q ^web-1- || test -e /data/go']}, periodSeconds: 1, timeoutSeconds: 10}
`

func TestARecreateConfigKeepsOneWriterAndOutlivesAFailedMigration(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	p.OCWithInput(fmt.Sprintf(recreatedConfig, c.Busybox(t)), "create", "-f", "-")
	awaitFirstRollout(t, p)
	fails := func(want string, args ...string) error {
		_, err := p.Command(testcluster.Binary("slipway"), append([]string{"migrate", "dc/web"}, args...)...).Run(t.Context())
		if !strings.Contains(fmt.Sprint(err), want) {
			return fmt.Errorf("got %s, want %q", fmt.Sprint(err), want)
		}
		return nil
	}

	if err := fails("recreateParams.post, the hook"); err != nil {
		t.Fatal(err)
	}
	// On a slow machine going back may pass the timeout too, and then the next run resumes.
	testcluster.Eventually(t, func() error { return fails("dc/web goes on serving", "--force", "--timeout=8s") })
	awaitListing(t, p, "", "get", "deployments", "-o", "name")
	awaitListing(t, p, "1 1", "get", "dc/web", "-o", "jsonpath={.spec.replicas} {.status.readyReplicas}")

	awaitListing(t, p, "", "exec", "dc/web", "--", "touch", "/data/go")
	p.Slipway("migrate", "dc/web", "--force")
	awaitListing(t, p, "go\nwriter", "exec", "deployment/web", "--", "ls", "/data")
}
