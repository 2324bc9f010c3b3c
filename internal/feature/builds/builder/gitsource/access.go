package gitsource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/http/httpproxy"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// access knows how to reach a source and its submodules.
type access struct {
	dir    string
	source buildjob.Git
	// insteadOf maps the start of an address to its replacement.
	insteadOf map[string]string
	// home is the server that the Secret's password is for.
	home *transport.Endpoint
}

func newAccess(dir string, source buildjob.Git) (*access, error) {
	a := &access{dir: dir, source: source, insteadOf: map[string]string{}}
	if err := a.configure(source.Secret[".gitconfig"]); err != nil {
		return nil, fmt.Errorf("the key .gitconfig of the source Secret: %w", err)
	}

	var err error
	a.home, err = transport.NewEndpoint(a.rewrite(source.URI))
	return a, err
}

// configure applies the settings of a .gitconfig that bear on a fetch, and refuses those that it cannot apply.
func (a *access) configure(text []byte) error {
	file := gitconfig.New()
	if err := gitconfig.NewDecoder(bytes.NewReader(text)).Decode(file); err != nil {
		return err
	}

	for _, rule := range file.Section("url").Subsections {
		for _, start := range rule.OptionAll("insteadOf") {
			a.insteadOf[start] = rule.Name
		}
	}

	http := file.Section("http")
	if len(http.Subsections) > 0 {
		return errors.New("settings for one address, such as [http \"URL\"], are not supported; use [http]")
	}
	for _, option := range http.Options {
		switch strings.ToLower(option.Key) {
		case "sslverify":
			a.source.SkipTLSVerify = a.source.SkipTLSVerify || strings.EqualFold(option.Value, "false")
		case "proxy":
			a.source.HTTPProxy, a.source.HTTPSProxy = cmp.Or(a.source.HTTPProxy, option.Value), cmp.Or(a.source.HTTPSProxy, option.Value)
		case "sslcainfo", "postbuffer": // The key ca.crt is always trusted, and nothing is pushed.
		default:
			return fmt.Errorf("http.%s is not supported", option.Key)
		}
	}
	return nil
}

func (a *access) rewrite(uri string) string {
	longest := ""
	for start := range a.insteadOf {
		if strings.HasPrefix(uri, start) && len(start) > len(longest) {
			longest = start
		}
	}
	return a.insteadOf[longest] + uri[len(longest):]
}

// options returns how to fetch from an address.
func (a *access) options(uri string) (*git.FetchOptions, error) {
	options := &git.FetchOptions{RemoteURL: a.rewrite(uri), Tags: git.NoTags, CABundle: a.source.Secret["ca.crt"], InsecureSkipTLS: a.source.SkipTLSVerify}
	server, err := transport.NewEndpoint(options.RemoteURL)
	if err != nil {
		return nil, err
	}

	switch server.Protocol {
	case "git":
	case "ssh":
		options.Auth, err = a.sshAuth(server)
	case "http", "https":
		options.Auth = a.basicAuth(server)
		options.ProxyOptions.URL, err = a.proxy(options.RemoteURL)
	default:
		err = errors.New("a repository's address must be http, https, ssh or git")
	}
	return options, err
}

// basicAuth gives the password only to the source's own server, and not to any that a submodule names.
func (a *access) basicAuth(server *transport.Endpoint) transport.AuthMethod {
	password := cmp.Or(string(a.source.Secret["password"]), string(a.source.Secret["token"]))
	if password == "" || server.Protocol != a.home.Protocol || server.Host != a.home.Host || server.Port != a.home.Port {
		return nil
	}

	name := cmp.Or(string(a.source.Secret["username"]), server.User, "builder")
	return &githttp.BasicAuth{Username: strings.TrimSpace(name), Password: strings.TrimRight(password, "\r\n")}
}

func (a *access) proxy(uri string) (string, error) {
	target, err := url.Parse(uri)
	if err != nil {
		return "", err
	}

	settings := httpproxy.Config{HTTPProxy: a.source.HTTPProxy, HTTPSProxy: a.source.HTTPSProxy, NoProxy: a.source.NoProxy}
	proxy, err := settings.ProxyFunc()(target)
	if proxy == nil {
		return "", err
	}
	return proxy.String(), nil
}

func (a *access) sshAuth(server *transport.Endpoint) (transport.AuthMethod, error) {
	key := a.source.Secret["ssh-privatekey"]
	if len(key) == 0 {
		return nil, errors.New("cloning over ssh takes a source Secret with the key ssh-privatekey")
	}
	auth, err := gitssh.NewPublicKeys(cmp.Or(server.User, "git"), key, "")
	if err != nil {
		return nil, fmt.Errorf("the key ssh-privatekey of the source Secret: %w", err)
	}

	hosts := a.source.Secret["known_hosts"]
	if len(hosts) == 0 { // As on OpenShift.
		auth.HostKeyCallback = ssh.InsecureIgnoreHostKey()
		return auth, nil
	}

	file := filepath.Join(a.dir, "known_hosts")
	if err := os.WriteFile(file, hosts, 0o600); err != nil {
		return nil, err
	}
	known, err := gitssh.NewKnownHostsDb(file)
	if err != nil {
		return nil, fmt.Errorf("the key known_hosts of the source Secret: %w", err)
	}
	auth.HostKeyCallback = known.HostKeyCallback()
	auth.HostKeyAlgorithms = known.HostKeyAlgorithms(net.JoinHostPort(server.Host, strconv.Itoa(cmp.Or(server.Port, gitssh.DefaultPort))))
	return auth, nil
}
