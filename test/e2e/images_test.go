package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestPodsPullOnlyTheirOwnProjectsImages(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	owner, other := c.Project(t), c.Project(t)
	c.PushImage(t, owner.Name+"/web:1", testcluster.BusyboxImage(t, "echo "+owner.Name+"; "+testcluster.WebScript))
	reaches := func(p *testcluster.Project, pod, want string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			state, err := p.TryOC("get", "pod", pod, "-o", "jsonpath={.status.containerStatuses[0].state}")
			if err == nil && !strings.Contains(state, want) {
				return fmt.Errorf("pod %s is %s", pod, state)
			}
			return err
		})
	}
	owner.OC("run", "current", "--image="+imagestream.Registry+"/"+owner.Name+"/web:1")
	owner.OC("run", "legacy", "--image="+imagestream.LegacyRegistry+"/"+owner.Name+"/web:1")
	reaches(owner, "current", "running")
	reaches(owner, "legacy", "running")

	// The node has the image by now, and must still ask the registry.
	other.OC("run", "stranger", "--image="+imagestream.Registry+"/"+owner.Name+"/web:1")
	reaches(other, "stranger", "403 Forbidden")
}

func TestALoadedImageStillRunsOnceItsTwinHasBeenPulled(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	image := testcluster.BusyboxImage(t, "echo twin")
	c.LoadImage(t, "localhost/twin:1", image)
	c.PushImage(t, p.Name+"/twin:1", image)
	for i, name := range []string{imagestream.Registry + "/" + p.Name + "/twin:1", "localhost/twin:1"} {
		pod := fmt.Sprint("twin-", i)
		p.OC("run", pod, "--restart=Never", "--image="+name)
		awaitOutput(t, p, "twin", "logs", pod)
	}
}
