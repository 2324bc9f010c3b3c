package images_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sys/unix"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/slipway-project/slipway/internal/feature/images/registry"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestAPushToAFullDiskSaysSoAndLeavesNothing(t *testing.T) {
	t.Parallel()
	testcluster.NeedRoot(t)
	c, dir := cluster(t), t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })

	small := must(registry.New(registry.Options{Dir: dir, Client: c.Client, Authorizer: authz.Reviewer{Client: c.Client}}))
	admin := &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { small.ServeAs(w, r, admin) }))
	t.Cleanup(server.Close)
	tag := must(name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/" + c.Namespace(t) + "/web:1"))

	refused(t, remote.Write(tag, must(random.Image(6<<20, 1)), remote.WithJobs(1)), "the registry's disk is full")
	if err := remote.Write(tag, must(random.Image(1<<20, 1))); err != nil {
		t.Errorf("the refused upload still takes the room: %v", err)
	}
}
