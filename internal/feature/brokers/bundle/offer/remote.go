package offer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
)

const (
	maxPages    = 100
	maxPageSize = 8 << 20
)

// externalRegistry is a registry outside the cluster. The kinds differ only in how their repositories are listed.
type externalRegistry struct {
	registry  *config.Registry
	login     config.Login
	transport *http.Transport
	// api is the address of Docker Hub's or Quay's own API, and host serves the images.
	api  string
	host name.Registry
}

func newExternalRegistry(r *config.Registry, login config.Login) (*externalRegistry, error) {
	address := cmp.Or(r.URL, map[string]string{config.DockerHub: "docker.io", config.Quay: "quay.io"}[r.Type])
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return nil, errors.New("its url is not an address")
	}
	d := &externalRegistry{registry: r, login: login, api: parsed.Scheme + "://" + parsed.Host, transport: http.DefaultTransport.(*http.Transport).Clone()}
	d.transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: r.SkipVerifyTLS}
	if slices.Contains([]string{"docker.io", "index.docker.io", "hub.docker.com", "registry.hub.docker.com"}, parsed.Host) {
		d.api, parsed.Host = "https://hub.docker.com", "docker.io"
	}
	var options []name.Option
	if parsed.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	d.host, err = name.NewRegistry(parsed.Host, options...)
	return d, err
}

func (d *externalRegistry) options(ctx context.Context) []remote.Option {
	auth := authn.Anonymous
	if user, password := d.login.Basic(); password != "" {
		auth = &authn.Basic{Username: user, Password: password}
	}
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(d.transport), remote.WithAuth(auth)}
}

func (d *externalRegistry) repositories(ctx context.Context) (names []string, err error) {
	switch {
	case d.registry.Type == config.DockerHub:
		names, err = d.listDockerHub(ctx)
	case d.registry.Type == config.Quay:
		names, err = d.listQuay(ctx)
	case len(d.registry.Images) == 0:
		names, err = remote.Catalog(ctx, d.host, d.options(ctx)...)
		if org := d.registry.Org; org != "" {
			names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, org+"/") })
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, d.registry.Images...)))), err
}

func (d *externalRegistry) inspect(ctx context.Context, repository string) (string, map[string]string, error) {
	repo := d.host.Repo(repository)
	found, err := remote.Get(repo.Tag(d.registry.Tag), d.options(ctx)...)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		return "", nil, errNoTag
	} else if err != nil {
		return "", nil, err
	}
	image, err := found.Image()
	if err != nil {
		return "", nil, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return "", nil, err
	}
	return repo.Digest(found.Digest.String()).Name(), file.Config.Labels, nil
}

var errTooManyPages = fmt.Errorf("the list of repositories goes on for more than %d pages", maxPages)

func (d *externalRegistry) listDockerHub(ctx context.Context) (names []string, err error) {
	var session struct{ Token string }
	if user, password := d.login.Basic(); password != "" {
		if err := d.call(ctx, "/v2/users/login/", "", map[string]string{"username": user, "password": password}, &session); err != nil {
			return nil, err
		}
	}
	for n := 1; n <= maxPages; n++ {
		var page struct {
			Next    string
			Results []struct{ Name string }
		}
		path := fmt.Sprintf("/v2/repositories/%s/?page_size=100&page=%d", url.PathEscape(d.registry.Org), n)
		if err := d.call(ctx, path, session.Token, nil, &page); err != nil {
			return nil, err
		}
		for _, repository := range page.Results {
			names = append(names, d.registry.Org+"/"+repository.Name)
		}
		if page.Next == "" {
			return names, nil
		}
	}
	return nil, errTooManyPages
}

func (d *externalRegistry) listQuay(ctx context.Context) (names []string, err error) {
	query := url.Values{"namespace": {d.registry.Org}, "public": {"true"}}
	for range maxPages {
		var page struct {
			Next         string `json:"next_page"`
			Repositories []struct{ Name string }
		}
		if err := d.call(ctx, "/api/v1/repository?"+query.Encode(), d.login.Token, nil, &page); err != nil {
			return nil, err
		}
		for _, repository := range page.Repositories {
			names = append(names, d.registry.Org+"/"+repository.Name)
		}
		if page.Next == "" {
			return names, nil
		}
		query.Set("next_page", page.Next)
	}
	return nil, errTooManyPages
}

// call gets a path of the API, or posts to it if there is a body.
func (d *externalRegistry) call(ctx context.Context, path, token string, body map[string]string, into any) error {
	method, payload := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		payload, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, d.api+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Transport: d.transport}).Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxPageSize)).Decode(into); err != nil {
		return fmt.Errorf("reading the answer of %s: %w", request.URL, err)
	}
	return nil
}
