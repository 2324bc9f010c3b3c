// Package platform_test runs the core of `serve` in this process, with parts
// of its own, against a real API server.
package platform_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/install"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/testcluster"
)

var bare = testcluster.Shared(testcluster.Options{Bare: true})

var served struct {
	sync.Once

	address string
	err     error
	ended   chan error
}

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(testcluster.Main(m))
}

// cluster returns the cluster once the test parts are ready on it.
func cluster(t *testing.T) *testcluster.Cluster {
	t.Helper()
	c := bare(t)
	served.Do(func() {
		var opts platform.Options
		if opts, served.err = options(c); served.err != nil {
			return
		}
		served.address, served.ended = opts.Listen, make(chan error, 1)
		go func() { served.ended <- platform.Run(context.Background(), opts) }()
		testcluster.Eventually(t, func() error {
			select {
			case err := <-served.ended:
				served.err = fmt.Errorf("the platform ended: %w", err)
				return nil
			default:
				return expectStatus(t, "/readyz", http.StatusOK)
			}
		})
	})
	if served.err != nil {
		t.Fatal(served.err)
	}
	return c
}

func options(c *testcluster.Cluster) (platform.Options, error) {
	dir := filepath.Dir(c.Dir)
	opts := platform.Options{
		SetupKubeconfig: c.Kubeconfig, Kubeconfig: filepath.Join(dir, "platform.kubeconfig"), CertDir: dir,
		ExternalName: "localhost", Parts: []platform.Part{storagePart, seamsPart},
	}
	free, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return opts, err
	}
	opts.Listen = free.Addr().String()
	chain, key, err := cert.GenerateSelfSignedCertKey(install.ServiceHost, nil, nil)
	if err != nil {
		return opts, err
	}
	identity, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return opts, err
	}
	for _, user := range identity.AuthInfos {
		user.Impersonate = install.User
	}
	return opts, errors.Join(free.Close(), clientcmd.WriteToFile(*identity, opts.Kubeconfig),
		os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
}

// fetch gets a path from the platform's own port, with a bearer token or none.
func fetch(t *testing.T, path, token string) (int, string, error) {
	t.Helper()
	roots, err := cert.NewPool(filepath.Join(filepath.Dir(bare(t).Dir), "ca.crt"))
	if err != nil {
		return 0, "", err
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+served.address+path, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: install.ServiceHost}}
	response, err := (&http.Client{Transport: transport, Timeout: testcluster.Patience}).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

func expectStatus(t *testing.T, path string, want int) error {
	t.Helper()
	got, body, err := fetch(t, path, "")
	if err == nil && got != want {
		err = fmt.Errorf("%s answered %d, want %d: %s", path, got, want, body)
	}
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
