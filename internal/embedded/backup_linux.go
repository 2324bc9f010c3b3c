package embedded

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/embedded/backup"
	"github.com/slipway-project/slipway/internal/embedded/node"
)

// backingUp is held during a backup: the end of a second one would thaw the pods of the first.
var backingUp sync.Mutex

// Backup implements control.Supervisor.
func (c *cluster) Backup(ctx context.Context, w io.Writer) error {
	if !c.started.Load() {
		return errors.New("the cluster is still starting; try again once it is ready")
	}
	if !backingUp.TryLock() {
		return errors.New("another backup of this cluster is being made; try again once it has finished")
	}
	defer backingUp.Unlock()

	var cgroup node.Cgroup
	source := backup.Source{
		Dir:      c.Dir,
		SaveEtcd: c.saveEtcd,
		Freeze:   func(ctx context.Context) error { return cgroup.FreezePods(ctx, c.podsWithVolumes()) },
		Thaw:     func() error { return cgroup.ThawPods() },
		Lacks:    c.foreignVolumes(ctx),
	}
	if c.node == nil {
		if _, err := os.Stat(c.Dir.Path("containerd")); err == nil {
			source.Lacks = append(source.Lacks, "It has none of the images from `slipway image load`, since the cluster ran with --no-node.")
		}
		return backup.Write(ctx, w, source)
	}

	loaded, err := c.ListImages(ctx)
	if err := errors.Join(err, c.Dir.ReadJSON(cgroupFile, &cgroup)); err != nil {
		return err
	}
	for _, image := range loaded {
		source.Images = append(source.Images, image.Name)
	}
	source.ExportImages = func(ctx context.Context, w io.Writer) error {
		return c.pipeEngine(ctx, nil, w, "export-images", append([]string{containerdSocket}, source.Images...)...)
	}
	return backup.Write(ctx, w, source)
}

// foreignVolumes tells of the volumes that an administrator has made, outside the data folder.
func (c *cluster) foreignVolumes(ctx context.Context) (lacks []string) {
	list, err := c.admin.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil { // A cluster whose API is down is worth a backup all the more.
		return []string{"It may lack volumes that are outside the data folder, since the API could not list them."}
	}

	for _, volume := range list.Items {
		if local := volume.Spec.Local; local == nil || !strings.HasPrefix(local.Path, node.DataDir+"/volumes/") {
			lacks = append(lacks, "It lacks the contents of the volume "+volume.Name+", which is not of the storage class local-disk.")
		}
	}
	return lacks
}

func (c *cluster) saveEtcd(ctx context.Context, name string) error {
	_, err := c.runEngine(ctx, nil, "save-etcd", c.ports.localURL(etcdPort),
		c.caOf(etcdClientID), c.certOf(etcdClientID), c.keyOf(etcdClientID), c.path(name))
	return err
}

// podsWithVolumes returns the UIDs of the pods for which the kubelet has mounted a volume.
// Its folder knows of pods that the API has forgotten, such as those deleted by force.
func (c *cluster) podsWithVolumes() (uids []string) {
	if c.node == nil {
		return nil
	}
	mounts, _ := fs.Glob(os.DirFS(c.Dir.Path("kubelet", "pods")), "*/volumes/kubernetes.io~local-volume/*")
	for _, mount := range mounts {
		uid, _, _ := strings.Cut(mount, "/")
		uids = append(uids, uid)
	}
	return uids
}
