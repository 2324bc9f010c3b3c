package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

const siteDockerfile = `FROM scratch
COPY . /
EXPOSE 9000
CMD ["/busybox", "sh", "-c", "trap 'exit 0' TERM; /busybox httpd -f -p 9000 -h /www & wait"]
`

func TestDeployTakesAFolderToAPage(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, dir := c.Project(t), testcluster.BusyboxSite(t, siteDockerfile)
	save := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("www/secret.txt", "hidden")
	save(".gitignore", "secret.txt\n")

	address, err := url.Parse(strings.TrimSpace(p.Slipway("deploy", dir)))
	if err != nil {
		t.Fatal(err)
	}
	serves := func(want string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			if page, err := throughRouter(t.Context(), "127.0.0.1:"+address.Port(), address.Hostname()); err != nil || page != want {
				return fmt.Errorf("%s gives %q, %s; want %q", address, page, fmt.Sprint(err), want)
			}
			return nil
		})
	}
	serves("hello")
	awaitListing(t, p, "index.html", "exec", "deployment/site", "--", "/busybox", "ls", "/www")

	deploy := func(ctx context.Context, args ...string) error {
		_, err := p.Command(testcluster.Binary("slipway"), append([]string{"deploy", dir}, args...)...).Run(ctx)
		return err
	}
	save("Dockerfile", siteDockerfile+"RUN [\"/busybox\", \"false\"]\n")
	if err := deploy(t.Context()); !strings.Contains(fmt.Sprint(err), "nothing was rolled out") {
		t.Errorf("a failed build gives %v", err)
	}
	p.OC("create", "service", "clusterip", "taken", "--tcp=80")
	if err := deploy(t.Context(), "--name=taken"); !strings.Contains(fmt.Sprint(err), "is left as it is") {
		t.Errorf("another's name gives %v", err)
	}

	p.OC("set", "env", "deployment/site", "COLOR=blue")
	save("Dockerfile", siteDockerfile)
	watching, stop := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() { _ = deploy(watching, "--watch") })

	awaitListing(t, p, "build.build.openshift.io/site-3", "get", "build/site-3", "-o", "name")
	save("www/index.html", "saved")
	serves("saved")
	awaitListing(t, p, "COLOR", "get", "deployment/site", "-o", "jsonpath={.spec.template.spec.containers[0].env[*].name}")
}
