package builds

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestNewAppFindsThePerlBuilderAndServesTheSource(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.OC("apply", "-n", "openshift", "-f", filepath.Join(testcluster.Root(), "builders/perl/stream.yaml"))
	p.Slipway("image", "push", filepath.Join(testcluster.Root(), ".cache/images/perl.tar"), "openshift/perl:latest")

	// oc looks at the files of a local clone, and builds from its remote.
	address, commit := p.repository("")
	source := files{"cpanfile": "requires 'DBD::Pg';", "index.pl": "#!/usr/bin/perl\nuse DBD::Pg;\nprint qq{Content-Type: text/plain\\n\\n}, 6 * 7;"}
	commit(source)
	clone := source.write(t, t.TempDir())
	git(t, clone, "init", "-b", "main")
	git(t, clone, "add", "-A")
	git(t, clone, "commit", "-m", "Start")
	git(t, clone, "remote", "add", "origin", address)

	p.OC("new-app", clone, "--name=shop")
	p.OC("expose", "service/shop")
	p.reaches("shop-1", buildv1.BuildPhaseComplete, "", "")

	router, host := p.c.Status(t).Router, p.OC("get", "route/shop", "-o", "jsonpath={.spec.host}")
	testcluster.Eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+router, nil)
		must(t, err)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()

		if page, _ := io.ReadAll(response.Body); string(page) != "42" {
			log, _ := p.TryOC("logs", "deployment/shop")
			return fmt.Errorf("the app answers %s: %.200s\n%s", response.Status, page, log)
		}
		return nil
	})

	// A module that the image lacks is never left out silently.
	source["cpanfile"] = "requires 'No::Such::Module';"
	lacking := p.upload("shop", source)
	snippet := p.reaches(lacking, buildv1.BuildPhaseFailed, "GenericBuildFailed", "assemble").Status.LogSnippet
	if !strings.Contains(snippet, "No::Such::Module") || !strings.Contains(snippet, "CPAN_MIRROR") {
		t.Errorf("the log ends with:\n%s", snippet)
	}
}
