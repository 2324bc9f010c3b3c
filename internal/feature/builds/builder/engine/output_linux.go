package engine

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sirupsen/logrus"
)

const (
	snippetLines = 5
	snippetBytes = 2048
)

// output passes on all that the engine and its steps print, and remembers the end of it.
type output struct {
	original, pipe *os.File
	copied         chan struct{}
	tail           []byte
}

// captureOutput replaces os.Stdout and os.Stderr, which is where kaniko's steps write.
func captureOutput() (*output, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if err := writer.Chmod(0o666); err != nil { // A step that is not root may open /dev/stdout.
		return nil, err
	}

	o := &output{original: os.Stdout, pipe: writer, copied: make(chan struct{})}
	os.Stdout, os.Stderr = writer, writer
	go func() {
		defer close(o.copied)
		_, _ = io.Copy(o, reader) // Write never fails, and the pipe ends with end.
	}()
	return o, nil
}

func (o *output) Write(p []byte) (int, error) {
	_, _ = o.original.Write(p) // A log that cannot be written must not block the steps.
	o.tail = append(o.tail, p...)
	o.tail = o.tail[max(0, len(o.tail)-snippetBytes):]
	return len(p), nil
}

// end returns the last lines.
func (o *output) end() string {
	os.Stdout, os.Stderr = o.original, o.original
	_ = o.pipe.Close()
	<-o.copied

	lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(string(o.tail), "")), "\n")
	return strings.Join(lines[max(0, len(lines)-snippetLines):], "\n")
}

// plainLines formats kaniko's messages as the rest of the log.
type plainLines struct{}

func (plainLines) Format(entry *logrus.Entry) ([]byte, error) {
	return fmt.Appendf(nil, "%s: %s\n", entry.Level, entry.Message), nil
}
