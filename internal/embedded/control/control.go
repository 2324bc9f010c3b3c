// Package control is how commands reach an embedded cluster's supervisor: HTTP
// on a socket in the data folder, open only to the user who started it.
package control

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

const (
	socketFile = "control.sock"
	// errorTrailer tells of a failure in the middle of a stream.
	errorTrailer = "Error"
)

// Status describes a running cluster. It is the output of `slipway status -o json`.
type Status struct {
	// PID is the supervisor's.
	PID        int    `json:"pid"`
	Kubeconfig string `json:"kubeconfig"`
	// API and Console are URLs.
	API     string `json:"api"`
	Console string `json:"console,omitempty"`
	// Registry, Router and RouterTLS are host:port.
	Registry  string `json:"registry,omitempty"`
	Router    string `json:"router,omitempty"`
	RouterTLS string `json:"routerTLS,omitempty"`
	// Ready says that there are no Problems.
	Ready      bool        `json:"ready"`
	Problems   []string    `json:"problems,omitempty"`
	Components []Component `json:"components"`
}

// Component is the health of one part of the cluster.
type Component struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	// PID is absent for a component that runs in the supervisor.
	PID      int    `json:"pid,omitempty"`
	Restarts int    `json:"restarts"`
	Message  string `json:"message,omitempty"`
}

// Image is an image that was loaded on the node. It is the output of `slipway image list -o json`.
type Image struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Size is in bytes.
	Size uint64 `json:"size"`
	// Pinned is the node's word that the kubelet will not delete it.
	Pinned bool      `json:"pinned"`
	Loaded time.Time `json:"loaded"`
}

// Supervisor is what can be asked of a running cluster.
type Supervisor interface {
	Status(ctx context.Context) (Status, error)
	// Down returns once the cluster has stopped and, if purge is set, its data is gone.
	// It returns the id of the supervisor, which is about to end.
	Down(ctx context.Context, purge bool) (pid int, err error)
	// LoadImage puts the images of an archive on the node, and returns their names.
	LoadImage(ctx context.Context, archive io.Reader) ([]string, error)
	// ListImages returns the loaded images, and UnloadImage removes one.
	ListImages(ctx context.Context) ([]Image, error)
	UnloadImage(ctx context.Context, name string) error
	// Backup writes an archive of package backup.
	Backup(ctx context.Context, w io.Writer) error
	// Logs writes a tar of the ends of the components' and the pods' logs.
	Logs(ctx context.Context, w io.Writer) error
	// Authority returns a certificate of the cluster's authority that vouches only for the cluster's own names.
	Authority(ctx context.Context) ([]byte, error)
}

// atSocket calls use with a path to the socket. A socket's path holds about 100
// bytes, so a deep folder is reached through an open descriptor.
func atSocket[T any](dir datadir.Dir, use func(path string) (T, error)) (T, error) {
	if path := dir.Path(socketFile); len(path) < 100 {
		return use(path)
	}
	folder, err := os.Open(string(dir))
	if err != nil {
		var none T
		return none, err
	}
	defer func() { _ = folder.Close() }()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketFile))
}
