//go:build linux

package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/test/testcluster"
)

const growingApp = `
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web}
spec:
  source: {binary: {}}
  strategy: {dockerStrategy: {from: {kind: ImageStreamTag, name: "base:latest"}}}
  output: {to: {kind: ImageStreamTag, name: "web:latest"}}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 1
  triggers:
  - {type: ImageChange, imageChangeParams: {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: "web:latest"}}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: " "}]}
`

// BenchmarkGrowth builds and rolls out 200 times with the default settings. What has levelled
// off is no larger at its peak in the last quarter of the run than in the quarter before.
func BenchmarkGrowth(b *testing.B) {
	const (
		rounds = 200
		// With layers of this size, the build cache reaches its bound before half of the run.
		layerSize = 24 << 20
		// Kubernetes keeps an event for an hour, so the first ones go early in the third quarter.
		interval = 33 * time.Second
	)

	c := testcluster.Start(b, testcluster.Options{Node: true})
	p, source := c.Project(b), b.TempDir()
	c.PushImage(b, p.Name+"/base:latest", testcluster.BusyboxImage(b, testcluster.WebScript))
	p.OC("create", "imagestream", "web")
	p.OCWithInput(growingApp, "create", "-f", "-")
	must(b, os.WriteFile(filepath.Join(source, "Dockerfile"), []byte("FROM base\nCOPY round /tmp/round\nRUN head -c "+strconv.Itoa(layerSize)+" /dev/urandom >/tmp/noise\n"), 0o644))

	folder := func(path string) func() float64 {
		return func() float64 { return mebibytesIn(filepath.Join(c.Dir, path)) }
	}
	gauges := []struct {
		name, unit string
		read       func() float64
	}{
		{"registry", "MiB", folder("platform/registry")},
		{"build cache", "MiB", folder("platform/builds")},
		{"node's images", "MiB", folder("containerd")},
		{"etcd", "MiB", folder("etcd")},
		{"data folder", "MiB", folder(".")},
		{"stored objects", "objects", func() float64 { return storedObjects(b, p) }},
	}
	readings := make([][]float64, len(gauges))

	began := time.Now()
	for round := 1; round <= rounds; round++ {
		must(b, os.WriteFile(filepath.Join(source, "round"), []byte(strconv.Itoa(round)), 0o644))
		p.OC("start-build", "web", "--from-dir", source, "--wait")
		p.OC("wait", "dc/web", "--for=jsonpath={.status.latestVersion}="+strconv.Itoa(round), "--timeout=2m")
		p.OC("rollout", "status", "dc/web")

		for i, gauge := range gauges {
			readings[i] = append(readings[i], gauge.read())
		}
		time.Sleep(time.Until(began.Add(time.Duration(round) * interval)))
	}

	for i, gauge := range gauges {
		var peaks []float64
		for quarter := range slices.Chunk(readings[i], rounds/4) {
			peaks = append(peaks, slices.Max(quarter))
		}
		b.Logf("%s: peaks of each quarter, in %s: %.0f", gauge.name, gauge.unit, peaks)

		var growth pairs
		growth.add(peaks[3], peaks[2])
		growth.report(b, fmt.Sprint(gauge.name, " after ", rounds, " builds"), gauge.unit, "about 1x")
	}
	checkRollbackTargets(b, c, p)
}

var objectCounter = regexp.MustCompile(`(?m)^apiserver_resource_objects\{.*\} (\d+)$`)

// storedObjects returns how many objects etcd holds. It shows a slow leak that the size of etcd's files, which grow in steps, would hide.
func storedObjects(b *testing.B, p *testcluster.Project) (total float64) {
	for _, counter := range objectCounter.FindAllStringSubmatch(p.OC("get", "--raw", "/metrics"), -1) {
		count, err := strconv.ParseFloat(counter[1], 64)
		must(b, err)
		total += count
	}
	if total == 0 {
		b.Fatal("kube-apiserver's metrics count no objects")
	}
	return total
}

// checkRollbackTargets reads the whole image of every revision that the config has kept.
func checkRollbackTargets(b *testing.B, c *testcluster.Cluster, p *testcluster.Project) {
	auth := remote.WithAuth(&authn.Basic{Username: "builder", Password: c.Token(b, p.Name, "builder")})
	images := strings.Fields(p.OC("get", "rc", "-o", "jsonpath={.items[*].spec.template.spec.containers[0].image}"))
	if len(images) <= 10 {
		b.Fatalf("the config has kept only %d revisions", len(images))
	}

	for _, pullSpec := range images {
		ref, err := name.NewDigest(strings.Replace(pullSpec, imagestream.Registry, c.Status(b).Registry, 1))
		must(b, err)
		image, err := remote.Image(ref, auth)
		must(b, err)
		must(b, validate.Image(image))
	}
}

// mebibytesIn passes over files that go while it counts.
func mebibytesIn(dir string) (total float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += float64(info.Size()) / (1 << 20)
		}
		return nil
	})
	return total
}
