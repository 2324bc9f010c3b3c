// Package templates tests templates, and the legacy roles that they hold, with the real oc.
package templates

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// project has two members: ada is its admin, and ed has the role edit.
type project struct {
	*testcluster.Project
	t *testing.T
}

func newProject(t *testing.T) project {
	t.Parallel()
	p := project{cluster(t).Project(t), t}
	p.OC("create", "rolebinding", "ada", "--clusterrole=admin", "--user=ada")
	p.OC("create", "rolebinding", "ed", "--clusterrole=edit", "--user=ed")
	p.comesToShow("auth can-i create templateinstances.template.openshift.io --as=ed", "yes")
	p.comesToShow("auth can-i create rolebindings.authorization.openshift.io --as=ada", "yes")
	return p
}

// try runs an oc command, and returns all that it printed, with runs of white space as one.
func (p project) try(stdin, command string) (string, error) {
	run := p.Command("oc", strings.Fields(command)...)
	run.Stdin = stdin
	stdout, stderr, err := run.Outputs(p.t.Context())
	return strings.Join(strings.Fields(stdout+stderr), " "), err
}

func (p project) shows(stdin, command string, wants ...string) {
	p.t.Helper()
	out, err := p.try(stdin, command)
	if err != nil {
		p.t.Fatalf("oc %s: %v: %s", command, err, out)
	}
	for _, want := range wants {
		if !strings.Contains(out, want) {
			p.t.Errorf("oc %s does not show %q: %s", command, want, out)
		}
	}
}

func (p project) refuses(stdin, command, want string) {
	p.t.Helper()
	if out, err := p.try(stdin, command); err == nil || !strings.Contains(out, want) {
		p.t.Errorf("oc %s was not refused with %q: %s", command, want, out)
	}
}

func (p project) comesToShow(command, want string) {
	p.t.Helper()
	testcluster.Eventually(p.t, func() error {
		if out, _ := p.try("", command); !strings.Contains(out, want) {
			return fmt.Errorf("oc %s does not show %q: %s", command, want, out)
		}
		return nil
	})
}
