//go:build linux

package kit

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-project/slipway/internal/kube/pki"
	"github.com/slipway-project/slipway/test/testcluster"
)

// inPrivateStores runs in a mount namespace where Debian's store is a new one, and the host's is out of reach.
const inPrivateStores = `
for folder in /etc/ssl/certs /usr/local/share/ca-certificates /etc/ca-certificates/update.d; do mount -t tmpfs tmpfs $folder; done
mount --bind /dev/null /etc/ca-certificates.conf
cp "$HOME/other.crt" /usr/local/share/ca-certificates # Debian never writes an empty bundle.
mkdir -p "$HOME/.pki/nssdb" "$HOME/.mozilla/firefox/a.default"
for db in "$HOME/.pki/nssdb" "$HOME/.mozilla/firefox/a.default"; do certutil -N --empty-password -d "sql:$db"; done

verdict() { if "$@" >/dev/null 2>&1; then printf 'yes '; else printf 'no '; fi; }
report() {
  printf '%s: ' "$1"
  for url in $URLS; do verdict curl -q --silent --noproxy '*' --connect-to ::127.0.0.1: "$url"; done
  for certificate in own forged; do
    verdict openssl verify -purpose sslserver "$HOME/$certificate.crt"
    verdict vfychain -d "sql:$HOME/.pki/nssdb" -u 1 -a "$HOME/$certificate.crt"
  done
  certutil -L -d "sql:$HOME/.mozilla/firefox/a.default" | grep -c slipway- || true
}
report before
"$0" trust >/dev/null && "$0" trust >/dev/null
report trusted
"$0" trust --undo >/dev/null && "$0" trust --undo >/dev/null
report undone
`

func TestTrustCoversTheClustersOwnNamesAndCanBeUndone(t *testing.T) {
	t.Parallel()
	c, home := cluster(t), t.TempDir()
	authority := pki.Pair{}
	var certErr, keyErr error
	authority.Cert, certErr = os.ReadFile(filepath.Join(c.Dir, "pki/ca/tls.crt"))
	authority.Key, keyErr = os.ReadFile(filepath.Join(c.Dir, "pki/ca/tls.key"))
	must(t, certErr, keyErr)
	for name, host := range map[string]string{"own": "web.apps.localhost", "forged": "www.example.test"} {
		pair, _, err := authority.Issue(pki.Pair{}, pki.Request{CommonName: name, Hosts: []string{host}, Lifetime: time.Hour}, time.Now())
		must(t, err, os.WriteFile(filepath.Join(home, name+".crt"), pair.Cert, 0o600))
	}

	other, _, err := pki.Authority(pki.Pair{}, "other", time.Hour, time.Now())
	must(t, err, os.WriteFile(filepath.Join(home, "other.crt"), other.Cert, 0o600))

	status := c.Status(t)
	_, routerPort, _ := net.SplitHostPort(status.RouterTLS)
	urls := []string{status.API, status.Console, "https://" + status.Registry, "https://web.apps.localhost:" + routerPort}
	out, err := testcluster.Command{
		Program: "unshare", Args: []string{"--mount", "--propagation=private", "sh", "-ec", inPrivateStores, testcluster.Binary("slipway")},
		Env: []string{
			"HOME=" + home, "SLIPWAY_DATA_DIR=" + c.Dir, "URLS=" + strings.Join(urls, " "), "SUDO_USER=",
			"SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt", "CURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt", "SSL_CERT_DIR=/etc/ssl/certs",
		},
	}.Run(t.Context())
	must(t, err)

	// The four addresses, then OpenSSL's and NSS's word on a certificate for a route and on one for another site.
	const want = "before: no no no no no no no no 0\ntrusted: yes yes yes yes yes yes no no 1\nundone: no no no no no no no no 0\n"
	if out != want {
		t.Errorf("got\n%swant\n%s", out, want)
	}
}
