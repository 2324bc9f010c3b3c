//go:build linux

package network

import (
	"strings"
	"testing"
)

func TestProbesPassAndTheRouterNeedsItsPolicyGroup(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.policy("closed", "policyTypes: [Ingress, Egress]")
	a.start("Deployment")
	a.await("network policy", a.page)

	a.policy("router", `ingress: [{from: [{namespaceSelector: {matchLabels: {policy-group.network.openshift.io/ingress: ""}}}]}]`)
	a.await("hello", a.page)

	// From inside, the route takes egress to the DNS and to the router, as OpenShift names them.
	a.policy("out", `egress: [
  {to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}}], ports: [{port: 5353, protocol: UDP}]},
  {to: [{namespaceSelector: {matchLabels: {network.openshift.io/policy-group: ingress}}}]}]`)
	a.OC("expose", "service/web", "--name=custom", "--hostname="+a.Name+".example")
	for _, host := range []string{a.host, a.Name + ".example"} {
		a.await("hello", a.prints("exec", "deployment/web", "--", "timeout", "10", "wget", "-qO-", "http://"+host))
	}
}

func TestANewPodIsClosedFromItsFirstInstant(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.start("Deployment")
	a.await("hello", a.page)
	url := "http://" + a.OC("get", "pods", "-o", "jsonpath={.items[0].status.podIP}") + ":8080"
	run := func(name, limit, want string) {
		a.OC("run", name, "--restart=Never", "--image", cluster(t).Busybox(t), "--", "sh", "-c", "timeout "+limit+" wget -qO- "+url+"; echo ended")
		a.await("ended", a.prints("logs", name))
		if log := a.OC("logs", name); strings.Contains(log, "hello") != (want == "hello") {
			t.Errorf("%s got %q, want %s", name, log, want)
		}
	}

	a.policy("friends", "policyTypes: [Ingress], ingress: [{from: [{podSelector: {matchLabels: {run: friend}}}]}]")
	run("stranger", "2", "nothing")
	run("friend", "60", "hello")

	// The server now admits everyone, so only the new pod's own rules can stop its first packet.
	a.policy("open", "policyTypes: [Ingress], ingress: [{}]")
	a.policy("no-way-out", "policyTypes: [Egress]")
	run("confined", "2", "nothing")
}

func TestTrafficWakesAnIdleApp(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "DeploymentConfig"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a := newApp(t)
			a.OC("run", "client", "--image", cluster(t).Busybox(t))
			a.start(kind)
			a.OC("wait", "--for=condition=Ready", "pod/client", "--timeout=2m")
			idle := func() {
				a.await(":8080", a.prints("get", "endpoints/web"))
				a.OC("idle", "web")
				a.await("No resources found", a.prints("get", "pods", "-l", "app=web"))
			}

			idle()
			if page := a.page(); page != "hello" {
				t.Errorf("through the router: %q", page)
			}

			idle()
			if page := a.OC("exec", "client", "--", "wget", "-qO-", "http://web:8080"); page != "hello\n" {
				t.Errorf("through the Service: %q", page)
			}
			a.await("<>", a.prints("get", "service/web", "-o", "jsonpath=<{.metadata.annotations}>"))
		})
	}
}
