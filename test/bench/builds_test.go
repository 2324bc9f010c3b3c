//go:build linux

package bench

import (
	"archive/tar"
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/test/testcluster"
)

// appDockerfile installs 300 files of dependencies, copies the source and compiles it. The mark makes every step new.
const appDockerfile = `FROM %s
USER 0
WORKDIR /app
RUN echo %d > mark && mkdir deps && for i in $(seq 300); do seq $i 2000 > deps/$i; done
COPY page src/
RUN gzip -c src/page > page.gz
USER 1001
`

// A buildRace builds the same source with Slipway and with buildah, and pushes both to the same registry.
type buildRace struct {
	b *testing.B
	c *testcluster.Cluster
	p *testcluster.Project
	// registry is the project's part of the registry, as this machine names it.
	registry, login, storage string
}

func newBuildRace(b *testing.B) *buildRace {
	c := testcluster.Start(b, testcluster.Options{Node: true})
	p := c.Project(b)
	r := &buildRace{b, c, p, c.Status(b).Registry + "/" + p.Name, "builder:" + c.Token(b, p.Name, "builder"), b.TempDir()}
	must(b, os.WriteFile(filepath.Join(r.storage, "policy.json"), []byte(`{"default": [{"type": "insecureAcceptAnything"}]}`), 0o600))
	return r
}

// addConfig pushes a base, and makes a binary config of the same name on it.
func (r *buildRace) addConfig(name string, base v1.Image) {
	r.c.PushImage(r.b, r.p.Name+"/"+name+"-base:latest", base)
	r.p.OC("new-build", "--binary", "--name="+name, "--strategy=docker", "--image-stream="+name+"-base")
}

// slipway returns the seconds from the upload's request to the phase Complete.
func (r *buildRace) slipway(config string, source map[string]string) float64 {
	var upload bytes.Buffer
	archive := tar.NewWriter(&upload)
	for name, text := range source {
		must(r.b, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		_, err := archive.Write([]byte(text))
		must(r.b, err)
	}
	must(r.b, archive.Close())

	wait := watchUntil(r.b, r.c, &buildv1.BuildList{}, r.p.Name, 1, func(build *buildv1.Build) bool {
		if buildspec.Finished(build) && build.Status.Phase != buildv1.BuildPhaseComplete {
			r.b.Errorf("%s: %s", build.Name, build.Status.Message)
		}
		return buildspec.Finished(build)
	})

	post := kubernetes.NewForConfigOrDie(r.c.Config).RESTClient().Post().Body(upload.Bytes()).
		AbsPath("/apis/build.openshift.io/v1/namespaces", r.p.Name, "buildconfigs", config, "instantiatebinary")
	defer time.Sleep(2 * time.Second) // The pod is still being taken down.
	return seconds(func() {
		must(r.b, post.Do(r.b.Context()).Error())
		wait()
	})
}

// buildah returns the seconds that building with layers and pushing take.
func (r *buildRace) buildah(name string, source map[string]string) float64 {
	dir, image := r.b.TempDir(), r.registry+"/"+name+"-buildah"
	for name, text := range source {
		must(r.b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}

	run := func(verb string, args ...string) {
		_, err := testcluster.Command{Program: "buildah", Args: append([]string{
			"--root", r.storage + "/root", "--runroot", r.storage + "/run", "--storage-driver", "overlay", verb,
			"--signature-policy", r.storage + "/policy.json", "--tls-verify=false", "--creds", r.login,
		}, args...)}.Run(r.b.Context())
		must(r.b, err)
	}
	return seconds(func() {
		// Its quickest way to run a step, with limits that any sandbox allows.
		run("build", "--layers", "--isolation=chroot", "--network=host", "--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096", "--tag", image, dir)
		run("push", image)
	})
}

// largeBase adds 400 MB to busybox, in 16,000 files that compress by half, as programs and libraries do.
func largeBase(b *testing.B) v1.Image {
	files, random := map[string]imagefile.File{"usr/": {Mode: 0o755}}, rand.NewChaCha8([32]byte{})
	for i := range 16_000 {
		content := make([]byte, 12_500)
		_, _ = random.Read(content)
		files[fmt.Sprintf("usr/%d/", i/20)] = imagefile.File{Mode: 0o755}
		files[fmt.Sprintf("usr/%d/%d", i/20, i)] = imagefile.File{Mode: 0o644, Content: hex.AppendEncode(nil, content)}
	}

	image, err := imagefile.Extend(testcluster.BusyboxImage(b, "true"), files)
	must(b, err)
	return image
}

func BenchmarkBuild(b *testing.B) {
	b.Run("small", func(b *testing.B) { raceBuilds(b, "small", testcluster.BusyboxImage(b, "true")) })
	b.Run("large", func(b *testing.B) { raceBuilds(b, "large", largeBase(b)) })
}

func raceBuilds(b *testing.B, size string, base v1.Image) {
	r := newBuildRace(b)
	r.addConfig(size, base)

	var edits int
	source := func(mark int) map[string]string {
		edits++
		return map[string]string{"Dockerfile": fmt.Sprintf(appDockerfile, r.registry+"/"+size+"-base", mark), "page": strconv.Itoa(edits)}
	}
	race := func(mark func() int) pairs {
		return alternate(5, func() float64 { return r.slipway(size, source(mark())) }, func() float64 { return r.buildah(size, source(mark())) })
	}

	// Each side pulls the base once, and fills its cache for the mark 0.
	r.slipway(size, source(0))
	r.buildah(size, source(0))
	first, again := race(func() int { return edits }), race(func() int { return 0 })
	first.report(b, "first build, "+size+" base", "s", "at most 1.2x")
	again.report(b, "rebuild, "+size+" base", "s", "at most 1.5x")
}

// BenchmarkBuilderMemory compares a build that makes a layer of 400 MB with one that makes a layer of 4 MB.
func BenchmarkBuilderMemory(b *testing.B) {
	r := newBuildRace(b)
	r.addConfig("memory", testcluster.BusyboxImage(b, "true"))

	var round int
	peakWith := func(megabytes int) func() float64 {
		return func() float64 {
			round++
			return builderPeak(func() {
				r.slipway("memory", map[string]string{"Dockerfile": fmt.Sprintf("FROM base\nRUN head -c %d000000 /dev/urandom > /tmp/%d", megabytes, round)})
			})
		}
	}
	peaks := alternate(2, peakWith(400), peakWith(4))
	peaks.report(b, "builder's memory, 400 MB layer to 4 MB", "MiB", "about 1x")
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// builderPeak returns the sum of the most memory that the gate and the engine each held during a build, in MiB.
func builderPeak(build func()) (mebibytes float64) {
	peaks, ended, sampled := map[string]float64{}, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(sampled)
		for {
			select {
			case <-ended:
				return
			case <-time.After(10 * time.Millisecond):
				samplePeaks(peaks)
			}
		}
	}()

	build()
	close(ended)
	<-sampled
	for _, peak := range peaks {
		mebibytes += peak / 1024
	}
	return mebibytes
}

func samplePeaks(peaks map[string]float64) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		command, _ := os.ReadFile(process + "/cmdline")
		if !strings.HasPrefix(string(command), buildjob.Program) {
			continue
		}

		status, _ := os.ReadFile(process + "/status")
		if found := highWater.FindSubmatch(status); found != nil {
			kibibytes, _ := strconv.ParseFloat(string(found[1]), 64)
			peaks[string(command)] = max(peaks[string(command)], kibibytes)
		}
	}
}
