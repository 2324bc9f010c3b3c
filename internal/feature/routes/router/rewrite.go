package router

import (
	"cmp"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

var forwardedHeaders = [...]string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "Forwarded"}

// rewrite makes the request that the pod gets.
func (t *target) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery // The router reads no query, so the app gets it as it came.
	keepPath(r.Out.URL, t.rewritePath(r.In.URL))

	delete(r.Out.Header, "Proxy") // CGI programs would take it for HTTP_PROXY.
	t.forward(r.In, r.Out.Header)
	apply(t.RequestHeaders, r.Out.Header)
	if host := r.Out.Header["Host"]; len(host) > 0 {
		r.Out.Host = host[0]
	}
}

// sentPath returns a request's path as the client spelled it.
func sentPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

// keepPath has net/http write a path byte for byte, where it would escape the likes of | and {.
func keepPath(u *url.URL, path string) {
	if !strings.HasPrefix(path, "//") {
		u.Opaque = path
		return
	}

	// An opaque path that starts so would be written as a host.
	u.RawPath = path
	if decoded, err := url.PathUnescape(path); err == nil {
		u.Path = decoded
	}
}

// rewritePath swaps the route's path for its rewrite-target, and leaves the rest as it was sent.
func (t *target) rewritePath(u *url.URL) string {
	sent := sentPath(u)
	if t.Rewrite == "" {
		return sent
	}

	rest, found := strings.CutPrefix(sent, t.prefix)
	if !found { // The client has escaped some of the route's path.
		if rest, found = strings.CutPrefix(u.Path, t.prefix); !found {
			return sent
		}
		rest = (&url.URL{Path: rest}).EscapedPath()
	}

	target := (&url.URL{Path: t.Rewrite}).EscapedPath()
	if rest == "" {
		return target
	}
	return strings.TrimSuffix(target, "/") + rest
}

// forward tells the app who asked, and how.
func (t *target) forward(in *http.Request, out http.Header) {
	client, _, _ := net.SplitHostPort(in.RemoteAddr)
	_, port, _ := strings.Cut(in.Host, ":")
	scheme, usual := "http", "80"
	if in.TLS != nil {
		scheme, usual = "https", "443"
	}

	node, host := client, in.Host
	if strings.Contains(client, ":") {
		node = `"[` + client + `]"`
	}
	if strings.ContainsAny(host, ":;,=") {
		host = strconv.Quote(host)
	}

	ours := []string{client, in.Host, cmp.Or(port, usual), scheme, "for=" + node + ";host=" + host + ";proto=" + scheme}
	for i, name := range forwardedHeaders {
		switch theirs := in.Header[name]; {
		case t.Forwarded == "never" && theirs == nil:
		case t.Forwarded == "replace" || theirs == nil:
			out[name] = ours[i : i+1 : i+1]
		case t.Forwarded == "append":
			out[name] = append(theirs[:len(theirs):len(theirs)], ours[i])
		default:
			out[name] = theirs
		}
	}
}

func apply(actions []admit.Header, header http.Header) {
	for _, h := range actions {
		if delete(header, h.Name); h.Value != "" {
			header[h.Name] = []string{h.Value}
		}
	}
}

// session returns the pod that the client's cookie names.
func (t *target) session(req *http.Request) string {
	if t.Cookie == "" || req.Header["Cookie"] == nil {
		return ""
	}

	cookie, err := req.Cookie(t.Cookie)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// decorate adds the route's headers to an answer, with a cookie for the pod unless the client has it.
func (t *target) decorate(header http.Header, secure bool, pod, session string) {
	if t.Cookie != "" && pod != session {
		attributes := ""
		if secure {
			attributes = "; Secure; SameSite=" + t.SameSite
		}
		header["Set-Cookie"] = append(header["Set-Cookie"], t.Cookie+"="+pod+"; Path=/; HttpOnly"+attributes)
		header["Cache-Control"] = []string{private(header["Cache-Control"])}
	}

	if t.HSTS != "" && secure {
		header["Strict-Transport-Security"] = []string{t.HSTS}
	}
	apply(t.ResponseHeaders, header)
}

// private keeps an answer out of shared caches, which would hand one client's cookie to all.
func private(cacheControl []string) string {
	var directives []string
	for directive := range strings.SplitSeq(strings.Join(cacheControl, ","), ",") {
		directive = strings.TrimSpace(directive)
		if !slices.Contains([]string{"", "public", "private"}, strings.ToLower(directive)) {
			directives = append(directives, directive)
		}
	}
	return strings.Join(append(directives, "private"), ", ")
}
