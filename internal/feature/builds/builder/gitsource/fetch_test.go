package gitsource

import (
	"archive/tar"
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

type secret = map[string][]byte

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Ann", "-c", "user.email=ann@example.com"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func commit(t *testing.T, dir, name, text string) string {
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	runGit(t, dir, "add", name)
	runGit(t, dir, "commit", "-m", "Write "+name)
	return runGit(t, dir, "rev-parse", "HEAD")
}

// repositories makes shop, whose file page differs by ref, and lib, which is a submodule of shop's main branch.
func repositories(t *testing.T) (root, first string) {
	root = t.TempDir()
	shop, lib := filepath.Join(root, "shop"), filepath.Join(root, "lib")
	runGit(t, root, "init", "-b", "main", "shop")
	runGit(t, root, "init", "-b", "main", "lib")
	pinned := commit(t, lib, "code", "pinned")
	commit(t, lib, "code", "later")

	first = commit(t, shop, "page", "first")
	runGit(t, shop, "tag", "-a", "-m", "One", "v1")
	runGit(t, shop, "checkout", "--detach")
	runGit(t, shop, "update-ref", "refs/pull/1/head", commit(t, shop, "page", "proposed"))
	runGit(t, shop, "branch", "next", commit(t, shop, "page", "next"))
	runGit(t, shop, "checkout", "main")
	commit(t, shop, "page", "main")
	runGit(t, shop, "update-index", "--add", "--cacheinfo", "160000,"+pinned+",vendor/lib")
	commit(t, shop, ".gitmodules", "[submodule \"lib\"]\npath = vendor/lib\nurl = ../lib\n")
	return root, first
}

// fetched returns the files of a source, or its error under the name "error".
func fetched(t *testing.T, source buildjob.Git) map[string]string {
	checkout, err := Fetch(t.Context(), t.TempDir(), source)
	if err != nil {
		return map[string]string{"error": err.Error()}
	}
	var buffer bytes.Buffer
	must(t, checkout.WriteTar(&buffer))

	files := map[string]string{}
	for archive := tar.NewReader(&buffer); ; {
		header, err := archive.Next()
		if err != nil {
			delete(files, ".gitmodules")
			return files
		}
		content, _ := io.ReadAll(archive)
		files[header.Name] = string(content)
	}
}

var mainBranch = map[string]string{"page": "main", "vendor/lib/code": "pinned"}

func TestRefsOverHTTPS(t *testing.T) {
	root, first := repositories(t)
	backend := &cgi.Handler{Path: filepath.Join(runGit(t, root, "--exec-path"), "git-http-backend"), Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != "builder" || password != "opensesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	uri, authority := server.URL+"/shop", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	keys := secret{"token": []byte("opensesame\n"), "ca.crt": authority}
	for _, c := range []struct{ ref, commit, page string }{
		{"next", "", "next"}, {"v1", "", "first"}, {"refs/pull/1/head", "", "proposed"}, {first[:8], "", "first"}, {"next", first, "first"},
	} {
		if got := fetched(t, buildjob.Git{URI: uri, Ref: c.ref, Commit: c.commit, Secret: keys}); !maps.Equal(got, map[string]string{"page": c.page}) {
			t.Errorf("%+v: got %v", c, got)
		}
	}

	rewriting := secret{"password": []byte("opensesame"), ".gitconfig": []byte("[http]\nsslVerify = false\n[url \"" + server.URL + "/\"]\ninsteadOf = https://git.invalid/\n")}
	for _, source := range []buildjob.Git{{URI: uri, Secret: keys}, {URI: "https://git.invalid/shop", Secret: rewriting}} {
		if got := fetched(t, source); !maps.Equal(got, mainBranch) {
			t.Errorf("%s: got %v", source.URI, got)
		}
	}

	for message, source := range map[string]buildjob.Git{
		`no branch, tag or commit "nope"`: {URI: uri, Ref: "nope", Secret: keys},
		"authentication required":         {URI: uri, Secret: secret{"ca.crt": authority}},
		"certificate":                     {URI: uri, Secret: secret{"token": keys["token"]}},
		"must be http, https, ssh or git": {URI: "file://" + root + "/shop"},
	} {
		if got := fetched(t, source)["error"]; !strings.Contains(got, message) {
			t.Errorf("the error is %q, want %q", got, message)
		}
	}
}

func TestThePasswordGoesOnlyToTheSourcesServer(t *testing.T) {
	a, err := newAccess(t.TempDir(), buildjob.Git{URI: "https://git.invalid/shop", Secret: secret{"password": []byte("opensesame")}})
	must(t, err)
	for uri, want := range map[string]bool{
		"https://git.invalid/lib": true, "http://git.invalid/lib": false, "https://git.invalid:8443/lib": false, "https://other.invalid/lib": false,
	} {
		options, err := a.options(uri)
		must(t, err)
		if got := options.Auth != nil; got != want {
			t.Errorf("%s gets the password: %t", uri, got)
		}
	}
}

func newKey(t *testing.T) (ssh.Signer, []byte) {
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	return signer, pem.EncodeToMemory(block)
}

// serveSSH answers each session of a connection with git upload-pack on a repository under root.
func serveSSH(conn net.Conn, config *ssh.ServerConfig, root string) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)

	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		request := <-requests
		_ = request.Reply(true, nil)

		cmd := exec.Command("git", "upload-pack", filepath.Join(root, filepath.Base(strings.TrimSuffix(string(request.Payload), "'"))))
		stdin, _ := cmd.StdinPipe()
		cmd.Stdout = channel
		go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
		_ = cmd.Run()
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		_ = channel.Close()
	}
}

func TestSSH(t *testing.T) {
	root, _ := repositories(t)
	host, _ := newKey(t)
	user, userKey := newKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, io.EOF
		}
		return nil, nil
	}}
	config.AddHostKey(host)

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveSSH(conn, config, root)
		}
	}()

	address := listener.Addr().String()
	knowing := func(key ssh.Signer) buildjob.Git {
		hosts := knownhosts.Line([]string{address}, key.PublicKey())
		return buildjob.Git{URI: "ssh://git@" + address + "/shop", Secret: secret{"ssh-privatekey": userKey, "known_hosts": []byte(hosts)}}
	}
	if got := fetched(t, knowing(host)); !maps.Equal(got, mainBranch) {
		t.Errorf("got %v", got)
	}
	if got := fetched(t, knowing(user)); !strings.Contains(got["error"], "key mismatch") {
		t.Errorf("with another host's key: %v", got)
	}
}
