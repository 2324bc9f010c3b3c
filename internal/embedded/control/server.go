package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// Serve answers for supervisor until stop is called. The caller holds the
// folder's lock, so a socket that is already there is stale.
func Serve(dir datadir.Dir, supervisor Supervisor) (stop func(), err error) {
	path := dir.Path(socketFile)
	_ = os.Remove(path)
	listener, err := atSocket(dir, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
	})
	if err != nil {
		return nil, fmt.Errorf("opening the control socket: %w", err)
	}
	listener.SetUnlinkOnClose(false)
	if err := errors.Join(os.Chmod(path, 0o600), datadir.GiveToUser(path)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	mux := http.NewServeMux()
	mux.Handle("GET /status", reply(func(r *http.Request) (Status, error) {
		return supervisor.Status(r.Context())
	}))
	mux.Handle("POST /down", reply(func(r *http.Request) (int, error) {
		return supervisor.Down(r.Context(), r.URL.Query().Get("purge") == "true")
	}))
	mux.Handle("POST /images", reply(func(r *http.Request) ([]string, error) {
		return supervisor.LoadImage(r.Context(), r.Body)
	}))
	mux.Handle("GET /images", reply(func(r *http.Request) ([]Image, error) {
		return supervisor.ListImages(r.Context())
	}))
	mux.Handle("DELETE /images", reply(func(r *http.Request) (struct{}, error) {
		return struct{}{}, supervisor.UnloadImage(r.Context(), r.URL.Query().Get("name"))
	}))
	mux.Handle("GET /authority", reply(func(r *http.Request) ([]byte, error) {
		return supervisor.Authority(r.Context())
	}))
	mux.Handle("GET /backup", stream(supervisor.Backup))
	mux.Handle("GET /logs", stream(supervisor.Logs))

	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() {
		_ = os.Remove(path)
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
	}, nil
}

func stream(write func(context.Context, io.Writer) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", errorTrailer)
		if err := write(r.Context(), w); err != nil {
			w.Header().Set(errorTrailer, err.Error())
		}
	}
}

func reply[T any](answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(result)
	}
}
