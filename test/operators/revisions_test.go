package operators

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/kube/apiserverconfig"
	"github.com/slipway-project/slipway/test/testcluster"
)

const origin = "https://app1.example.test"

func runs(revision int32) func(operators.Status) error {
	return func(status operators.Status) error {
		if len(status.NodeStatuses) != 1 || status.NodeStatuses[0].CurrentRevision != revision {
			return fmt.Errorf("want revision %d: %+v", revision, status.NodeStatuses)
		}
		return nil
	}
}

// ask sends a browser's request to kube-apiserver, and returns the origin that it allows.
func ask(t *testing.T, maxTLS uint16) (string, error) {
	config, err := rest.TLSConfigFor(cluster(t).Config)
	must(t, err)
	config.MaxVersion = maxTLS
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, cluster(t).Config.Host+"/api/v1/namespaces/default", nil)
	request.Header.Set("Origin", origin)
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	return response.Header.Get("Access-Control-Allow-Origin"), response.Body.Close()
}

func expectConfigured(t *testing.T) {
	t.Helper()
	if _, err := ask(t, tls.VersionTLS12); err == nil {
		t.Error("the profile Modern accepts TLS 1.2")
	}
	if allowed, err := ask(t, tls.VersionTLS13); allowed != origin {
		t.Errorf("the allowed origin is %q: %v", allowed, err)
	}
}

func TestKubeAPIServerTakesUpRevisionsAndReturnsFromBadOnes(t *testing.T) {
	c := cluster(t)
	if status := await(t, kinds.KubeAPIServer, settled); status.LatestAvailableRevision != 1 {
		t.Fatalf("with nothing configured the revision is %d", status.LatestAvailableRevision)
	}
	if allowed, err := ask(t, tls.VersionTLS12); allowed != "" || err != nil {
		t.Fatalf("by default: %q, %v", allowed, err)
	}

	patch(t, kinds.APIServer, `{"tlsSecurityProfile": {"type": "Modern"}, "audit": {"profile": "WriteRequestBodies"},
		"additionalCORSAllowedOrigins": ["//app[0-9]{1,2}\\.example\\.test(:|$)"]}`)
	await(t, kinds.KubeAPIServer, runs(2))
	await(t, kinds.KubeAPIServer, settled)
	expectConfigured(t)
	admin := c.Session(t)
	awaitOutput(t, admin, "is now revision 2", "get", "events", "--field-selector=reason=RevisionTriggered")
	awaitOutput(t, admin, "corsAllowedOrigins", "get", "events", "--field-selector=reason=ObservedConfigChanged")
	admin.OC("create", "secret", "generic", "audited", "--from-literal=confidential-key=x")
	admin.OC("create", "configmap", "audited", "--from-literal=public-key=x")
	testcluster.Eventually(t, func() error {
		log, err := os.ReadFile(filepath.Join(c.Dir, "logs", "audit.log"))
		if !strings.Contains(string(log), "public-key") || strings.Contains(string(log), "confidential-key") {
			return fmt.Errorf("the audit log must hold the ConfigMap's body and not the Secret's: %w", err)
		}
		return nil
	})

	patch(t, kinds.KubeAPIServer, `{"unsupportedConfigOverrides": {"apiServerArguments": {"no-such-flag": ["1"]}}}`)
	await(t, kinds.KubeAPIServer, reports("\nAvailable=True", "\nDegraded=True Operand_RevisionFailed", "revision 3 did not come up", "returned to revision 2",
		"unknown flag: --no-such-flag", "\nUpgradeable=False", "apiServerArguments.no-such-flag"))
	expectConfigured(t)

	pid := apiserverPID(t)
	patch(t, kinds.KubeAPIServer, `{"unsupportedConfigOverrides": null}`)
	await(t, kinds.KubeAPIServer, runs(4))
	await(t, kinds.KubeAPIServer, settled)
	if apiserverPID(t) != pid {
		t.Error("kube-apiserver was restarted with the flags that it had")
	}

	// The cluster stops just after a bad revision is written. A catalog that is Removed stays so, too.
	patch(t, kinds.CatalogAPIServer, `{"managementState": "Removed"}`)
	await(t, kinds.CatalogAPIServer, removed)
	_, err := c.Run("down")
	must(t, err)
	store := apiserverconfig.Store(filepath.Join(c.Dir, "platform", apiserverconfig.Folder))
	_, err = store.Add(apiserverconfig.Config{APIServerArguments: map[string][]string{"event-ttl": {"soon"}}}, "")
	must(t, err)
	c.Up(t)
	expectConfigured(t)
	await(t, kinds.KubeAPIServer, runs(6))
	if last := await(t, kinds.KubeAPIServer, settled).NodeStatuses[0]; last.LastFailedRevision != 5 || !strings.Contains(last.LastFailedRevisionErrors[0], "event-ttl") {
		t.Errorf("after the start: %+v", last)
	}
	must(t, catalogIsOff(t))
	patch(t, kinds.CatalogAPIServer, `{"managementState": "Managed"}`)
	await(t, kinds.CatalogAPIServer, settled)
}
