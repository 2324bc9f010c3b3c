// Package inprocess runs parts of the platform inside a test, with their real rights, beside a
// cluster that has no platform of its own.
package inprocess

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
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/internal/platform/install"
	"github.com/slipway-project/slipway/test/testcluster"
)

// A Platform is a bare cluster and the parts that this process serves on it.
type Platform struct {
	*testcluster.Cluster
	// Registry is the address of the integrated registry, if that is among the parts.
	Registry string

	address string
	client  *http.Client
}

// Named returns some of the platform's own parts.
func Named(names ...string) []platform.Part {
	return slices.DeleteFunc(platform.Parts(), func(p platform.Part) bool { return !slices.Contains(names, p.Name) })
}

// Shared returns a function that gives all tests of a package one Platform, once it is ready.
// The package's TestMain must call testcluster.Main.
func Shared(parts ...platform.Part) func(testing.TB) *Platform {
	klog.SetLogger(logr.Discard())
	bare := testcluster.Shared(testcluster.Options{Bare: true})
	var once sync.Once
	var served Platform
	var err error
	return func(t testing.TB) *Platform {
		t.Helper()
		c := bare(t)
		once.Do(func() {
			served.Cluster = c
			err = served.start(parts)
		})
		if err != nil {
			t.Fatal(err)
		}
		return &served
	}
}

func (p *Platform) start(parts []platform.Part) error {
	opts, err := p.prepare(parts)
	if err != nil {
		return err
	}
	ended, deadline := make(chan error, 1), time.After(3*testcluster.Patience)
	go func() { ended <- platform.Run(context.Background(), opts) }()
	for {
		status, body, err := p.Fetch(context.Background(), "/readyz", "")
		if status == http.StatusOK {
			return nil
		}
		select {
		case err := <-ended:
			return fmt.Errorf("the platform ended: %w", err)
		case <-deadline:
			return errors.Join(fmt.Errorf("the platform is not ready: %s", body), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// prepare gives the platform its ports, a certificate and its identity.
func (p *Platform) prepare(parts []platform.Part) (platform.Options, error) {
	dir := filepath.Dir(p.Dir)
	opts := platform.Options{
		SetupKubeconfig: p.Kubeconfig, Kubeconfig: filepath.Join(dir, "platform.kubeconfig"), CertDir: dir,
		StateDir: filepath.Join(dir, "state"), ExternalName: "localhost", Parts: parts, NoRepairs: true,
	}
	chain, key, err := cert.GenerateSelfSignedCertKey(install.ServiceHost, nil, nil)
	if err != nil {
		return opts, err
	}
	roots, err := cert.NewPoolFromBytes(chain)
	if err != nil {
		return opts, err
	}
	identity, err := clientcmd.LoadFromFile(p.Kubeconfig)
	if err != nil {
		return opts, err
	}
	for _, user := range identity.AuthInfos {
		user.Impersonate = install.User
	}
	free, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return opts, err
	}
	spare, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return opts, errors.Join(err, free.Close())
	}
	p.address, p.Registry = free.Addr().String(), spare.Addr().String()
	opts.Listen, opts.Ports = p.address, map[string]string{install.RegistryPort: p.Registry}

	trust := &tls.Config{RootCAs: roots, ServerName: install.ServiceHost, MinVersion: tls.VersionTLS12}
	p.client = &http.Client{Timeout: testcluster.Patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: trust}}
	return opts, errors.Join(free.Close(), spare.Close(), clientcmd.WriteToFile(*identity, opts.Kubeconfig),
		os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
}

// Fetch gets a path from the platform's own port, with a bearer token or none.
func (p *Platform) Fetch(ctx context.Context, path, token string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+p.address+path, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := p.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}
