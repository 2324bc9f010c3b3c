package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/slipway-project/slipway/internal/console/follow"
)

const (
	eventStream = "text/event-stream"
	// renderPause gathers a burst of changes into one rendering.
	renderPause = 300 * time.Millisecond
	// heartbeat keeps proxies from closing a quiet stream. It is also when an ended token, a changed role and a
	// pod that has taken too long are noticed.
	heartbeat = 15 * time.Second
)

// live lets a page be asked for as server-sent events. Each event is the whole page, rendered again
// because something that it read has changed.
func live(page handler) handler {
	return func(v *visit) error {
		v.address = v.r.URL.RequestURI()
		if v.r.Header.Get("Accept") != eventStream {
			return page(v)
		}
		return v.stream(page)
	}
}

// stream just ends at an error after the first event. The browser then asks again, and is told what is wrong.
func (v *visit) stream(page handler) error {
	reads := follow.New(v.client)
	var last []byte
	v.client, v.push = reads, func(html []byte) error {
		if bytes.Equal(html, last) {
			return nil
		}
		last = html
		return sendEvent(v.w, html)
	}
	if err := page(v); err != nil {
		v.push = nil
		return err
	}

	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for pause := renderPause; follow.Sleep(v.ctx(), pause); {
		select {
		case <-v.ctx().Done():
			return nil
		case <-reads.Changed():
		case <-beat.C:
			if _, err := fmt.Fprint(flushing{v.w}, ":\n\n"); err != nil || !v.stillWelcome() {
				return nil
			}
		}

		began := time.Now()
		if page(v) != nil {
			return nil
		}
		pause = max(renderPause, 2*time.Since(began)) // One tab of a busy project never takes a whole core.
	}
	return nil
}

// stillWelcome asks afresh, since a watch outlives the token and the role with which it began.
func (v *visit) stillWelcome() bool {
	return v.identify() == nil && (v.project == "" || v.require(v.project, "list", "pods") == nil)
}

func sendEvent(w http.ResponseWriter, html []byte) error {
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no")

	event := bytes.NewBufferString("data: ")
	encoder := json.NewEncoder(event)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(string(html)); err != nil {
		return err
	}
	event.WriteByte('\n')
	_, err := event.WriteTo(flushing{w})
	return err
}

// asText serves a log as it grows. It answers in plain text, also when it fails.
func asText(open func(*visit) (io.ReadCloser, error)) handler {
	return func(v *visit) error {
		log, err := open(v)
		if err != nil {
			http.Error(v.w, err.Error(), statusOf(err))
			return nil
		}
		defer func() { _ = log.Close() }()

		v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		v.w.Header().Set("X-Accel-Buffering", "no")
		_ = http.NewResponseController(v.w).Flush()
		_, _ = io.Copy(flushing{v.w}, log) // It ends when either side leaves.
		return nil
	}
}

// flushing sends each write at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}
