package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/slipway-project/slipway/internal/domain/shell"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// ErrNotRunning says that no supervisor listens in the data folder.
var ErrNotRunning = errors.New("no cluster is running")

// Client is the Supervisor of the cluster in a data folder, seen from another process.
type Client struct{ Dir datadir.Dir }

// Status implements Supervisor.
func (c Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.call(ctx, http.MethodGet, "/status", nil, into(&status))
	return status, err
}

// Down implements Supervisor.
func (c Client) Down(ctx context.Context, purge bool) (int, error) {
	var pid int
	err := c.call(ctx, http.MethodPost, fmt.Sprintf("/down?purge=%t", purge), nil, into(&pid))
	return pid, err
}

// LoadImage implements Supervisor.
func (c Client) LoadImage(ctx context.Context, archive io.Reader) ([]string, error) {
	var names []string
	err := c.call(ctx, http.MethodPost, "/images", archive, into(&names))
	return names, err
}

// ListImages implements Supervisor.
func (c Client) ListImages(ctx context.Context) ([]Image, error) {
	var images []Image
	err := c.call(ctx, http.MethodGet, "/images", nil, into(&images))
	return images, err
}

// UnloadImage implements Supervisor.
func (c Client) UnloadImage(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/images?name="+url.QueryEscape(name), nil, into(&struct{}{}))
}

// Backup implements Supervisor.
func (c Client) Backup(ctx context.Context, w io.Writer) error {
	return c.call(ctx, http.MethodGet, "/backup", nil, copyTo(w))
}

// Logs implements Supervisor.
func (c Client) Logs(ctx context.Context, w io.Writer) error {
	return c.call(ctx, http.MethodGet, "/logs", nil, copyTo(w))
}

// Authority implements Supervisor.
func (c Client) Authority(ctx context.Context) ([]byte, error) {
	var certificate []byte
	err := c.call(ctx, http.MethodGet, "/authority", nil, into(&certificate))
	return certificate, err
}

func copyTo(w io.Writer) func(*http.Response) error {
	return func(response *http.Response) error {
		_, err := io.Copy(w, response.Body)
		if failure := response.Trailer.Get(errorTrailer); failure != "" {
			return errors.New(failure)
		}
		return err
	}
}

func into(result any) func(*http.Response) error {
	return func(response *http.Response) error { return json.NewDecoder(response.Body).Decode(result) }
}

func (c Client) call(ctx context.Context, method, path string, body io.Reader, read func(*http.Response) error) error {
	conn, err := atSocket(c.Dir, func(socket string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	})
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%w in %s; start one with `slipway up --data-dir %s`", ErrNotRunning, c.Dir, shell.Quote(string(c.Dir)))
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the cluster in %s belongs to another user; run this as that user, or through sudo", c.Dir)
	case err != nil:
		return err
	}
	defer func() { _ = conn.Close() }()

	request, err := http.NewRequestWithContext(ctx, method, "http://supervisor"+path, body)
	if err != nil {
		return err
	}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("asking the cluster's supervisor: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body)
		return errors.New(strings.TrimSpace(string(message)))
	}
	return read(response)
}
