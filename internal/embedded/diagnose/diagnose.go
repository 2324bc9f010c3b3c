// Package diagnose collects what is needed to understand an embedded cluster's trouble, and no secret.
// Each source is asked on its own, so a cluster that is half dead still gives the rest.
package diagnose

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/version"
)

// patience bounds each request to a part that may hang.
const patience = 20 * time.Second

// report is an archive that is being written. All in it passes the redactor.
type report struct {
	dir      datadir.Dir
	archive  *tar.Writer
	redactor redactor
	// gaps say what could not be collected.
	gaps []string
	// err is the first failure to write.
	err error
}

// Write writes a gzipped tar about the cluster in dir, and returns what it could not collect.
func Write(ctx context.Context, out io.Writer, dir datadir.Dir) (gaps []string, err error) {
	if _, err := dir.Marker(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no cluster has been started in %s; name its folder with --data-dir", dir)
	} else if err != nil {
		return nil, err
	}
	zipped := gzip.NewWriter(out)
	r := &report{dir: dir, archive: tar.NewWriter(zipped), redactor: newRedactor(nil)}

	// Pods log their own secrets, and only the API can say what those are.
	api, err := r.learnSecrets(ctx)
	if err != nil {
		r.note("the objects, the events and the pods' logs, since the Secrets to keep out of them could not be read", err)
	} else {
		r.addObjects(ctx, api)
		r.addNodeStatistics(ctx, api)
	}
	r.note("the components' health", r.addStatus(ctx))
	r.note("the logs", r.addLogs(ctx, api != nil))
	r.addHost()

	if len(r.gaps) > 0 {
		r.add("missing.txt", strings.Join(r.gaps, "\n")+"\n")
	}
	return r.gaps, errors.Join(r.err, ctx.Err(), r.archive.Close(), zipped.Close())
}

func (r *report) note(what string, err error) {
	if err != nil {
		r.gaps = append(r.gaps, r.redactor.text(fmt.Sprintf("%s: %v", what, err)))
	}
}

func (r *report) add(name, content string) {
	if r.err != nil {
		return
	}
	content = r.redactor.text(content)
	header := &tar.Header{Name: path.Join("slipway-diagnostics", name), Mode: 0o644, Size: int64(len(content)), ModTime: time.Now()}
	if r.err = r.archive.WriteHeader(header); r.err == nil {
		_, r.err = io.WriteString(r.archive, content)
	}
}

func (r *report) addStatus(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := control.Client{Dir: r.dir}.Status(ctx)
	if err != nil {
		return err
	}

	text, err := json.MarshalIndent(status, "", "  ")
	r.add("status.json", string(text)+"\n")
	return err
}

func (r *report) addHost() {
	r.add("host/slipway.txt", fmt.Sprintf("%s %s/%s, %d CPUs\n", version.String(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU()))
	for _, file := range []string{
		"/etc/os-release", "/proc/version", "/proc/meminfo", "/proc/loadavg", "/proc/cgroups",
		"/proc/pressure/cpu", "/proc/pressure/io", "/proc/pressure/memory",
	} {
		if content, err := os.ReadFile(file); err == nil { // Not every kernel has them all.
			r.add(path.Join("host", file), string(content))
		}
	}
}
