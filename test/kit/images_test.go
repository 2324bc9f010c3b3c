//go:build linux

package kit

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/pause"
	"github.com/slipway-project/slipway/test/testcluster"
)

func loaded(t *testing.T, c *testcluster.Cluster) map[string]control.Image {
	var images []control.Image
	must(t, json.Unmarshal([]byte(slipway(t, c, "image", "list", "-o", "json")), &images))
	byName := map[string]control.Image{}
	for _, image := range images {
		byName[image.Name] = image
	}
	return byName
}

func TestALoadedImageIsPinnedUntilItIsUnloaded(t *testing.T) {
	t.Parallel()
	const name = "docker.io/library/pinned:1"
	c := cluster(t)
	p := c.Project(t)
	c.LoadImage(t, name, testcluster.BusyboxImage(t, "trap 'exit 0' TERM; sleep 3600 & wait"))
	p.Slipway("image", "push", testcluster.Archive(t, "localhost/pulled:1", testcluster.BusyboxImage(t, "true")), p.Name+"/pulled:1")
	pulled := "image-registry.openshift-image-registry.svc:5000/" + p.Name + "/pulled:1"
	p.OC("create", "job", "pulled", "--image="+pulled)
	p.OC("create", "deployment", "pinned", "--image=pinned:1")
	p.OC("rollout", "status", "deployment/pinned")
	p.OC("wait", "--for=condition=Complete", "--timeout=3m", "job/pulled")

	images := loaded(t, c)
	if !images[name].Pinned || images[name].Size == 0 || images[pulled].Name != "" || images[pause.Image].Name != "" {
		t.Errorf("the loaded images are %+v", images)
	}
	for image, refusal := range map[string]string{"pinned:1": "pod " + p.Name + "/pinned-", pulled: "not a loaded image", pause.Image: "part of the cluster", "NO NAME": "not the name"} {
		_, err := c.Run("image", "unload", image)
		refused(t, err, refusal)
	}

	p.OC("delete", "deployment/pinned", "--cascade=foreground")
	testcluster.Eventually(t, func() error {
		_, err := c.Run("image", "unload", "pinned:1")
		return err
	})
	if image, found := loaded(t, c)[name]; found {
		t.Errorf("%+v is still there", image)
	}
	testcluster.Eventually(t, func() error {
		p.OC("delete", "pod/again", "--ignore-not-found", "--grace-period=1")
		p.OC("run", "again", "--image=pinned:1", "--image-pull-policy=Never")
		_, err := p.TryOC("wait", "pod/again", "--timeout=30s", "--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=ErrImageNeverPull")
		if err != nil {
			return fmt.Errorf("the node still offers the image: %w", err)
		}
		return nil
	})
}

func TestTheNodeKeepsOnlyTheNewestOfItsUnusedImages(t *testing.T) {
	const kept = 20
	c := testcluster.Start(t, testcluster.Options{Node: true})
	p := c.Project(t)
	c.LoadImage(t, "localhost/loaded:1", testcluster.BusyboxImage(t, "true"))

	base := testcluster.BusyboxImage(t, "true")
	runToTheEnd := func(names ...string) {
		for _, name := range names {
			image, err := mutate.Config(base, v1.Config{Cmd: []string{"/bin/echo", name}, User: "1001"})
			must(t, err)
			c.PushImage(t, p.Name+"/"+name+":1", image)
			p.OC("run", name, "--restart=Never", "--image="+imagestream.Registry+"/"+p.Name+"/"+name+":1")
		}
		p.OC("wait", "pod", "--all", "--timeout=3m", "--for=jsonpath={.status.phase}=Succeeded")
	}
	var newest []string
	for i := range kept {
		newest = append(newest, fmt.Sprint("new-", i))
	}
	runToTheEnd("used", "oldest")
	runToTheEnd(newest...)
	p.OC(append([]string{"delete", "pod", "oldest"}, newest...)...)

	want := slices.Sorted(slices.Values(append(newest, "used")))
	tagged := regexp.MustCompile(p.Name + `/([a-z0-9-]+):1`)
	var got []string
	// The kubelet's removal of containers, the trimming and the node's status each have a period of their own.
	err := wait.PollUntilContextTimeout(t.Context(), time.Second, 3*testcluster.Patience, true, func(context.Context) (bool, error) {
		got = nil
		for _, name := range tagged.FindAllStringSubmatch(p.OC("get", "nodes", "-o", "jsonpath={.items[*].status.images[*].names}"), -1) {
			got = append(got, name[1])
		}
		slices.Sort(got)
		return slices.Equal(got, want), nil
	})
	if err != nil {
		t.Errorf("the node has %v, want %v", got, want)
	}
	if !loaded(t, c)["localhost/loaded:1"].Pinned {
		t.Error("the loaded image is gone")
	}
}
