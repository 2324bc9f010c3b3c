package registry_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/feature/images"
	"github.com/slipway-project/slipway/internal/feature/images/registry"
	"github.com/slipway-project/slipway/internal/platform"
	"github.com/slipway-project/slipway/test/testcluster"
	"github.com/slipway-project/slipway/test/testcluster/inprocess"
)

// The registry runs in this process, so that the race detector sees it.
var cluster = inprocess.Shared(platform.Parts()...)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func TestEveryPushStaysWholeBesideOthersAndAPrune(t *testing.T) {
	const pushers, rounds = 4, 4
	c := cluster(t)
	project := c.Project(t).Name
	auth := remote.WithAuth(&authn.Basic{Username: "builder", Password: c.Token(t, project, "builder")})
	base, err := random.Image(1024, 1)
	if err != nil {
		t.Fatal(err)
	}

	// A new project's roles take a moment to reach the authorizer.
	repository := c.Registry + "/" + project + "/web"
	testcluster.Eventually(t, func() error { return pushAndPull(repository+":first", base, auth) })

	var pushes errgroup.Group
	for pusher := range pushers {
		pushes.Go(func() (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				err = pushAndPull(fmt.Sprint(repository, ":tag", pusher), base, auth)
			}
			return err
		})
	}
	pushed := make(chan error, 1)
	go func() { pushed <- pushes.Wait() }()

	pruned := 0
	for done := false; !done; pruned += prune(t, c) {
		select {
		case err := <-pushed:
			if done = true; err != nil {
				t.Fatal(err)
			}
		case <-time.After(100 * time.Millisecond):
		}
	}
	if want := pushers * (rounds - 1); pruned < want {
		t.Errorf("%d revisions were pruned, want %d", pruned, want)
	}

	for pusher := range pushers {
		if _, err := pull(fmt.Sprint(repository, ":tag", pusher), auth); err != nil {
			t.Errorf("after the last prune: %v", err)
		}
	}
}

// pushAndPull pushes base with a new layer, and reads all of it back.
func pushAndPull(target string, base v1.Image, auth remote.Option) error {
	tag, err := name.NewTag(target)
	if err != nil {
		return err
	}
	layer, err := random.Layer(1024, types.DockerLayer)
	if err != nil {
		return err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return err
	}
	if err := remote.Write(tag, image, auth); err != nil {
		return err
	}

	got, err := pull(target, auth)
	if want, _ := image.Digest(); err == nil && got != want {
		return fmt.Errorf("%s is %s, and %s was pushed", target, got, want)
	}
	return err
}

func pull(target string, auth remote.Option) (v1.Hash, error) {
	tag, err := name.NewTag(target)
	if err != nil {
		return v1.Hash{}, err
	}
	image, err := remote.Image(tag, auth)
	if err != nil {
		return v1.Hash{}, err
	}
	if err := validate.Image(image); err != nil {
		return v1.Hash{}, err
	}
	return image.Digest()
}

// prune keeps only each tag's newest image, and returns how many revisions went.
func prune(t *testing.T, c *inprocess.Platform) (revisions int) {
	testcluster.Eventually(t, func() error {
		post := kubernetes.NewForConfigOrDie(c.Config).RESTClient().Post().AbsPath(images.PrunePath)
		answer, err := post.Body([]byte(`{"keepTagRevisions": 1, "keepYoungerThan": "0s"}`)).DoRaw(context.Background())
		if err != nil {
			return fmt.Errorf("%w: %s", err, answer)
		}

		var report registry.PruneReport
		err = json.Unmarshal(answer, &report)
		revisions = report.Revisions
		return err
	})
	return revisions
}
