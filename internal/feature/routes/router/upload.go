package router

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// maxReplay is how much of a body is kept, for the case that its pod turns out to have hung up.
const maxReplay = 128 << 10

// upload is a request's body. Each attempt reads it from the start, one after the other.
type upload struct {
	source io.Reader

	mu   sync.Mutex
	kept []byte
	read int
	// end is the source's error, which may be io.EOF.
	end error
}

func (u *upload) complete() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return errors.Is(u.end, io.EOF)
}

func (u *upload) replayable() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.read == len(u.kept) && (u.end == nil || errors.Is(u.end, io.EOF))
}

func (u *upload) progress() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.read
}

// reader returns the body for a new attempt. Closing it leaves the source open.
func (u *upload) reader() io.ReadCloser {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.kept) == 0 {
		return io.NopCloser(u)
	}
	return io.NopCloser(io.MultiReader(bytes.NewReader(u.kept), u))
}

// Read reads on from the source.
func (u *upload) Read(p []byte) (int, error) {
	if u.complete() {
		return 0, io.EOF
	}
	n, err := u.source.Read(p)

	u.mu.Lock()
	defer u.mu.Unlock()
	u.read, u.end = u.read+n, err
	if u.read <= maxReplay {
		u.kept = append(u.kept, p[:n]...)
	} else {
		u.kept = nil
	}
	return n, err
}
