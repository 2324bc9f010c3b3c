package operators

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/test/testcluster"
)

func named(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name},
	}}
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// keepDoing plays another controller, until stop is called.
func keepDoing(t *testing.T, do func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			_ = do(ctx) // If it never works, the test says what did not follow.
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// poke has an operator look now, and not at its next health check.
func poke(ctx context.Context, c *testcluster.Cluster, kind *kinds.Kind) error {
	return c.Client.Patch(ctx, kind.Empty(), merge(`{"metadata": {"annotations": {"poke": "%d"}}}`, time.Now().Unix()))
}

func TestAnOperatorsWriteThatNeverSticksIsSlowedAndReported(t *testing.T) {
	c, kind := cluster(t), kinds.CatalogControllers
	stop := keepDoing(t, func(ctx context.Context) error {
		return c.Client.Patch(ctx, kind.Empty(), merge(`{"spec": {"observedConfig": {"putBack": "by another controller"}}}`))
	})
	defer stop()
	await(t, kind, reports("WriteLoopDegraded=True RepeatedWrites", "\nDegraded=True", "\nAvailable=True"))
	stop()
	patch(t, kind, `{"observedConfig": null}`)
	await(t, kind, reports("ConfigObservationDegraded=False"))
}

func TestAControllersWriteThatNeverSticksIsSlowedAndReported(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	p.OC("create", "route", "edge", "contested", "--service=web", "--port=80")
	defer p.OC("delete", "route/contested")
	defer keepDoing(t, func(ctx context.Context) error {
		if err := poke(ctx, c, kinds.IngressController); err != nil {
			return err
		}
		return c.Client.Status().Patch(ctx, named("route.openshift.io/v1", "Route", p.Name, "contested"), merge(`{"status": {"ingress": null}}`))
	})()
	awaitOutput(t, p, "a controller of routes rewrites /apis/route.openshift.io/v1/namespaces/"+p.Name+"/routes/contested/status again and again",
		"get", "clusteroperator/ingress", "-o", `jsonpath={.status.conditions[?(@.type=="Degraded")].message}`)

	p.OC("create", "route", "edge", "bystander", "--service=web", "--port=80")
	awaitOutput(t, p, "True", "get", "route/bystander", "-o", "jsonpath={.status.ingress[0].conditions[0].status}")
}

func TestAControllerThatFollowsABusyUserIsNotSlowed(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	p.OC("create", "deploymentconfig", "web", "--image=localhost/none:1")
	defer p.OC("delete", "dc/web")
	config := named("apps.openshift.io/v1", "DeploymentConfig", p.Name, "web")
	must(t, c.Client.Patch(t.Context(), config, merge(`{"spec": {"replicas": 0, "template": {"spec": {"serviceAccountName": "absent"}}}}`)))
	p.OC("rollout", "status", "dc/web")
	latest := client.ObjectKey{Namespace: p.Name, Name: "web-" + p.OC("get", "dc/web", "-o", "jsonpath={.status.latestVersion}")}
	for i := range int32(50) {
		want := 1 + i%2
		must(t, c.Client.Patch(t.Context(), config, merge(`{"spec": {"replicas": %d}}`, want)))
		testcluster.Eventually(t, func() error {
			var rc corev1.ReplicationController
			err := c.Client.Get(t.Context(), latest, &rc)
			if err == nil && *rc.Spec.Replicas != want {
				return fmt.Errorf("change %d has not been followed", i)
			}
			return err
		})
	}
	// A new generation, so that the status is from after the writes.
	patch(t, kinds.OpenShiftAPIServer, `{"managementState": null}`)
	defer patch(t, kinds.OpenShiftAPIServer, `{"managementState": "Managed"}`)
	for _, condition := range await(t, kinds.OpenShiftAPIServer, reports("WriteLoopDegraded=")).Conditions {
		if condition.Type == "WriteLoopDegraded" && condition.Status != "False" {
			t.Error(condition.Message)
		}
	}
}

func TestEachLogLevelGovernsItsOwnPart(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	log := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(c.Dir, "logs", name+".log"))
		must(t, err)
		return content
	}
	platformStart, routerStart := len(log("platform")), len(log("router"))
	logged := func(pattern string) bool {
		compiled := regexp.MustCompile(pattern)
		return compiled.Match(log("platform")[platformStart:]) || compiled.Match(log("router")[routerStart:])
	}
	awaitLogged := func(pattern string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			if !logged(pattern) {
				return fmt.Errorf("the log lacks %q", pattern)
			}
			return nil
		})
	}
	set := func(kind *kinds.Kind, spec, numbers string) {
		t.Helper()
		patch(t, kind, spec)
		awaitLogged(`of="` + kind.Name + `" ` + numbers)
	}
	status := c.Status(t)
	use := func(name string) {
		for _, address := range []string{status.Registry, status.Router} {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/"+name, nil)
			response, err := new(http.Transport).RoundTrip(request)
			must(t, err)
			must(t, response.Body.Close())
		}
		p.OC("create", "route", "edge", name, "--service=web", "--port=80")
		awaitOutput(t, p, "True", "get", "route/"+name, "-o", "jsonpath={.status.ingress[0].conditions[0].status}")
	}

	set(kinds.IngressController, `{"logLevel": "Debug"}`, "operand=4 operator=0")
	awaitLogged(`Changing the router's log level.*to=4`)
	use("first")
	awaitLogged(`Sent a request.*logger="routes".*/routes/first/status`)
	awaitLogged(`Served a request.*logger="router".*path="/first"`)
	set(kinds.IngressController, `{"logLevel": "Normal"}`, "operand=0 operator=0")
	awaitLogged(`Changing the router's log level.*to=0`)

	set(kinds.ImageRegistry, `{"logLevel": "Debug", "operatorLogLevel": "Debug"}`, "operand=4 operator=4")
	use("second")
	awaitLogged(`Served a request.*logger="image-registry".*path="/second"`)
	must(t, poke(t.Context(), c, kinds.ImageRegistry))
	awaitLogged(`Finished a pass.*logger="image-registry-operator"`)
	set(kinds.ImageRegistry, `{"logLevel": "Normal", "operatorLogLevel": "Normal"}`, "operand=0 operator=0")

	set(kinds.OpenShiftAPIServer, `{"logLevel": "Debug"}`, "operand=4 operator=0")
	use("third")
	awaitLogged(`"HTTP".*/routes/third`)
	set(kinds.OpenShiftAPIServer, `{"logLevel": "Normal"}`, "operand=0 operator=0")

	for _, pattern := range []string{
		`logger="image-registry".*/(first|third)`, `logger="route(s|r)".*/(second|third)`, `"HTTP".*/routes/(first|second)`, `Finished a pass.*logger="ingress-operator"`,
	} {
		if logged(pattern) {
			t.Errorf("the log has %q, from a part that was at Normal", pattern)
		}
	}
}
