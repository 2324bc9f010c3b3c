package diagnose

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// logTail is how much of the end of each log is taken.
const logTail = 2 << 20

// WriteLogs writes a tar of the ends of the components' and the pods' logs, as they are.
func WriteLogs(w io.Writer, dir datadir.Dir) error {
	archive := tar.NewWriter(w)
	err := fs.WalkDir(os.DirFS(string(dir)), "logs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasSuffix(name, ".gz") {
			err = addTail(archive, name, dir.Path(name))
		}
		if errors.Is(err, fs.ErrNotExist) { // Logs are rotated, and go with their pods.
			return nil
		}
		return err
	})
	return errors.Join(err, archive.Close())
}

func addTail(archive *tar.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}

	text, err := io.ReadAll(io.NewSectionReader(file, max(0, size-logTail), logTail))
	if err != nil {
		return err
	}
	if size > logTail { // Half a secret would not be recognised.
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}

	if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))}); err != nil {
		return err
	}
	_, err = archive.Write(text)
	return err
}

// addLogs reads the files, which needs no running part. Those of root's cluster come from its supervisor.
func (r *report) addLogs(ctx context.Context, withPods bool) error {
	ctx, cancel := context.WithTimeout(ctx, 6*patience)
	defer cancel()
	logs, w := io.Pipe()
	defer func() { _ = logs.Close() }()
	go func() {
		_, denied := os.ReadDir(r.dir.Path("logs"))
		if !errors.Is(denied, fs.ErrPermission) {
			_ = w.CloseWithError(WriteLogs(w, r.dir))
			return
		}

		err := control.Client{Dir: r.dir}.Logs(ctx, w)
		if errors.Is(err, control.ErrNotRunning) {
			err = errors.New("they are root's, and the supervisor is not running; run this through sudo")
		}
		_ = w.CloseWithError(err)
	}()

	for archive := tar.NewReader(logs); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, logs) // The writer's own verdict comes last.
			return err
		}
		if err != nil {
			return err
		}

		text, err := io.ReadAll(archive)
		if err != nil {
			return err
		}
		if withPods || !strings.HasPrefix(header.Name, "logs/pods/") {
			r.add(header.Name, string(text))
		}
	}
}
