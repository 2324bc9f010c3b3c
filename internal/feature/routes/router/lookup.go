package router

import (
	"net"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// serveLookups tells the embedded cluster's DNS, until the listener closes, whether a name leads to the router.
func (r *Router) serveLookups(listener net.Listener) {
	server := &http.Server{ReadHeaderTimeout: headerTimeout, ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		query := req.URL.Query()
		if host, _ := splitHost(query.Get("name")); !r.table.Load().resolves(host, query.Get("client")) {
			w.WriteHeader(http.StatusNotFound)
		}
	})}
	_ = server.Serve(listener)
}

// resolves holds for everyone under the apps domain and localhost. Any other host resolves only in
// its route's project, or a route could take a public name from the whole cluster.
func (t *table) resolves(host, client string) bool {
	if t.domain != "" && strings.HasSuffix(host, "."+t.domain) {
		return true
	}

	s := t.site(host)
	if s == nil {
		return false
	}
	return strings.HasSuffix(host, ".localhost") || slices.ContainsFunc(t.pods[client], func(pod *corev1.Pod) bool {
		return pod.Namespace == s.namespace && !slices.Contains(pod.Status.HostIPs, corev1.HostIP{IP: client})
	})
}
