package bundle

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
)

// hubs plays the APIs of Docker Hub and Quay, each with two pages, in front of a registry.
func hubs(registry *url.URL, down *atomic.Bool) http.Handler {
	pages := map[string]string{
		"/v2/repositories/team/?page_size=100&page=1":               `{"next": "more", "results": [{"name": "bad-apb"}, {"name": "plain"}]}`,
		"/v2/repositories/team/?page_size=100&page=2":               `{"next": null, "results": [{"name": "db-apb"}, {"name": "old-apb"}]}`,
		"/api/v1/repository?namespace=team&public=true":             `{"next_page": "x", "repositories": [{"name": "untagged-apb"}]}`,
		"/api/v1/repository?namespace=team&next_page=x&public=true": `{"repositories": [{"name": "db-apb"}]}`,
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch page := pages[r.URL.RequestURI()]; {
		case down.Load():
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/v2/users/login/":
			if body, _ := io.ReadAll(r.Body); string(body) == `{"password":"pw","username":"me"}` {
				fmt.Fprint(w, `{"token": "let-in"}`)
			}
		case page != "" && r.Header.Get("Authorization") == "Bearer let-in":
			fmt.Fprint(w, page)
		default:
			httputil.NewSingleHostReverseProxy(registry).ServeHTTP(w, r)
		}
	})
}

func sources(w *world) {
	var down atomic.Bool
	address, _ := url.Parse(w.registry)
	hub := httptest.NewServer(hubs(address, &down))
	defer hub.Close()
	w.push("team/bad-apb", apb.Labels([]byte("name: bad\nversion: 2")))
	settings := fmt.Sprintf(`
dao: {type: crd}
registry:
- {name: dh, type: dockerhub, url: %[1]q, org: team, user: me, pass: pw, white_list: [-apb$], black_list: [^old-], fail_on_error: true}
- {name: quay, type: quay, url: %[1]q, org: team, token: let-in, white_list: [-apb$]}
`, hub.URL)
	offers := func() bool {
		return slices.Equal(slices.Sorted(slices.Values(w.offered())), []string{"dh-db-apb", "quay-db-apb"})
	}
	reports := func(texts ...string) {
		w.Helper()
		for _, text := range texts {
			w.until("the status says "+text, func() bool {
				status, _ := w.broker.settings.Status(w.Context())
				return strings.Contains(strings.Join(strings.Fields(fmt.Sprint(status)), " "), text)
			})
		}
	}
	w.configureAll(settings)
	w.until("both organisations are offered", offers)
	reports("line 2: version must be", "matches ^old- in black_list", "nothing in white_list", `no tag "latest"`, `"dao" has no effect`)
	w.must(w.broker.Health(w.Context()))

	// Neither a mistake in the settings nor a registry that is down withdraws anything, and the stop still works.
	down.Store(true)
	w.configureAll("registry: [{name: x, type: galaxy}]\nbroker: {paused: true}")
	reports("type must be", "403 Forbidden")
	cfg, err := w.broker.settings.Load(w.Context())
	w.must(err)
	if err := w.broker.Health(w.Context()); !offers() || !cfg.Broker.Paused || err == nil {
		w.Errorf("offered %v, paused %t, health %v", w.offered(), cfg.Broker.Paused, err)
	}
}
