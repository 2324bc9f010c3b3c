//go:build linux

package kit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/test/testcluster"
)

const database = `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - name: db
        image: localhost/postgresql:1
        env:
        - {name: POSTGRESQL_USER, value: app}
        - {name: POSTGRESQL_PASSWORD, value: a-password}
        - {name: POSTGRESQL_DATABASE, value: app}
        volumeMounts: [{name: data, mountPath: /var/lib/pgsql/data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`

const foreignVolume = `{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "foreign"}, "spec": {
	"storageClassName": "none", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/nowhere"}}}`

// psql connects by TCP, which opens only once the server has finished starting.
func psql(p *testcluster.Project, args ...string) testcluster.Command {
	return p.Command("oc", append([]string{"exec", "-i", "deployment/db", "--", "psql", "-qAt", "postgresql://app:a-password@127.0.0.1/app"}, args...)...)
}

// awaitNumber returns the answer to a query once it is more than floor.
func awaitNumber(t *testing.T, p *testcluster.Project, sql string, floor int) (number int) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		out, err := psql(p, "-c", sql).Run(t.Context())
		if number, _ = strconv.Atoi(strings.TrimSpace(out)); err == nil && number <= floor {
			return fmt.Errorf("%s gives %q, want more than %d", sql, out, floor)
		}
		return err
	})
	return number
}

// It is not parallel, since it pauses pods and saves every loaded image.
func TestPostgreSQLUnderSteadyWritesComesBackWithEveryCommittedRow(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	slipway(t, c, "image", "load", filepath.Join(testcluster.Root(), ".cache/images/postgresql.tar"))
	p.OCWithInput(database, "create", "-f", "-")
	awaitNumber(t, p, "CREATE TABLE IF NOT EXISTS rows (id serial PRIMARY KEY, filler text DEFAULT repeat('x', 1000)); SELECT 1", 0)

	writing, stop := context.WithCancel(t.Context())
	defer stop()
	writer := psql(p)
	writer.Stdin = `INSERT INTO rows DEFAULT VALUES \watch 0.01`
	go func() { _, _ = writer.Run(writing) }()
	const last = "SELECT max(id) FROM rows"
	committed := awaitNumber(t, p, last, 100)

	file := filepath.Join(t.TempDir(), "backup.tar.gz")
	p.OCWithInput(foreignVolume, "create", "-f", "-")
	if out := slipway(t, c, "backup", file); !strings.Contains(out, "1 volume and 1 loaded image") || strings.Count(out, "lacks") != 1 || !strings.Contains(out, "volume foreign") {
		t.Errorf("backup says %q", out)
	}
	awaitNumber(t, p, "INSERT INTO rows DEFAULT VALUES RETURNING id", committed) // It runs again.
	ownership := []string{"exec", "deployment/db", "--", "stat", "-c", "%u", "/var/lib/pgsql/data/userdata/PG_VERSION"}
	owners := p.OC(ownership...)
	if uid, _ := strconv.Atoi(strings.TrimSpace(owners)); uid < 1e9 {
		t.Errorf("the claim was written by %q, which is not an arbitrary user", owners)
	}
	stop()
	p.OC("delete", "deployment/db")

	restored := testcluster.Start(t, testcluster.Options{Node: true, Fill: func(dir string) error {
		_, err := (&testcluster.Cluster{Dir: dir}).Run("restore", file)
		return err
	}})
	again := restored.Session(t)
	again.OC("project", p.Name)
	if found := awaitNumber(t, again, fmt.Sprint("SELECT count(*) FROM rows WHERE length(filler) = 1000 AND id <= ", committed), 0); found != committed {
		t.Errorf("%d of the %d rows that were committed before the backup are back", found, committed)
	}
	if now := again.OC(ownership...); now != owners {
		t.Errorf("the data belonged to %q, and belongs to %q", owners, now)
	}

	killWhileFrozen(t, restored, again.OC("get", "pods", "-o", "jsonpath={.items[0].metadata.uid}"))
}

// killWhileFrozen ends the supervisor as if in the middle of a backup, which must leave no process behind.
func killWhileFrozen(t *testing.T, c *testcluster.Cluster, pod string) {
	var cgroup node.Cgroup
	supervisor := c.Status(t).PID
	must(t, datadir.Dir(c.Dir).ReadJSON("cgroup.json", &cgroup))
	defer func() { _ = cgroup.ThawPods() }()
	must(t, cgroup.FreezePods(t.Context(), []string{pod}))
	lists, _ := filepath.Glob(filepath.Join(cgroup.Hierarchies[0].Dir, "kubepods", "*", "pod"+pod, "*", "cgroup.procs"))
	if len(lists) == 0 {
		t.Fatal("the pod has no cgroup")
	}

	must(t, syscall.Kill(supervisor, syscall.SIGKILL))
	testcluster.Eventually(t, func() error {
		for _, list := range lists {
			if left, _ := os.ReadFile(list); len(left) > 0 {
				return fmt.Errorf("%s still has %q", list, left)
			}
		}
		return nil
	})
	testcluster.Eventually(t, func() error { // The folder's lock outlasts the supervisor by a moment.
		_, err := c.Run("down")
		return err
	})
}
