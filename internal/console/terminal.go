package console

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/slipway-project/slipway/internal/console/follow"
	"github.com/slipway-project/slipway/internal/console/session"
)

// maxKeystrokes limits one message from the browser, in bytes. The script splits a longer paste.
const maxKeystrokes = 64 << 10

var shell = []string{"sh", "-c", "export TERM=xterm-256color; command -v bash >/dev/null && exec bash; exec sh"}

func (v *visit) terminalPage() error {
	pod, chosen, err := v.thisContainer()
	if err != nil {
		return err
	}
	return v.show("terminal", "Terminal of "+v.name, struct {
		Containers []corev1.Container
		Chosen     string
	}{pod.Spec.Containers, chosen.Name})
}

// fromOwnPage is the only guard against other sites: a browser lets any page open a WebSocket to any address.
func fromOwnPage(r *http.Request) bool { return r.Header.Get("Origin") == "https://"+r.Host }

// exec joins the browser's WebSocket to a shell in a container. The browser sends terminalInputs, and gets the
// shell's output as binary messages, and then one text message that says how it ended.
func (v *visit) exec() error {
	if !fromOwnPage(v.r) {
		return refusal(http.StatusForbidden, "A terminal can be opened only from the console's own pages.")
	}
	if err := v.requireAbility("exec"); err != nil {
		return err
	}
	_, container, err := v.thisContainer()
	if err != nil {
		return err
	}

	options := &corev1.PodExecOptions{Container: container.Name, Command: shell, Stdin: true, Stdout: true, TTY: true}
	address := v.api().Get().Namespace(v.project).Resource("pods").Name(v.name).SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(v.config, http.MethodGet, address.String())
	if err != nil {
		return err
	}

	upgrader := websocket.Upgrader{Subprotocols: []string{session.Protocol}, CheckOrigin: fromOwnPage}
	conn, err := upgrader.Upgrade(v.w, v.r, nil)
	if err != nil {
		return nil // Upgrade has answered.
	}
	defer func() { _ = conn.Close() }()

	outcome := "The shell has ended."
	if err := v.relay(conn, executor); err != nil {
		outcome = err.Error()
	}
	_ = conn.WriteMessage(websocket.TextMessage, []byte(outcome)) // The visitor may have left.
	return nil
}

func (v *visit) relay(conn *websocket.Conn, executor remotecommand.Executor) error {
	ctx, stop := context.WithCancelCause(v.ctx())
	defer stop(nil)
	stdin, typed := io.Pipe()
	t := &terminal{conn: conn, sizes: make(chan remotecommand.TerminalSize, 1), done: ctx.Done()}
	defer t.silence()
	defer func() { _ = stdin.Close() }()

	go func() { stop(t.read(typed)) }()
	go func() { stop(v.whileAllowed(ctx, conn)) }()
	err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: t, Tty: true, TerminalSizeQueue: t})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// whileAllowed returns once the visitor has logged out or lost the right to exec. Its pings keep proxies from closing the socket.
func (v *visit) whileAllowed(ctx context.Context, conn *websocket.Conn) error {
	for follow.Sleep(ctx, heartbeat) {
		err := v.identify()
		if err == nil {
			err = v.requireAbility("exec")
		}
		if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			return err
		}
		if err := conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(time.Minute)); err != nil {
			return err
		}
	}
	return nil
}

// A terminalInput has what was typed, or the terminal's new size.
type terminalInput struct {
	Keys       string
	Cols, Rows uint16
}

// A terminal is the browser's end of a shell.
type terminal struct {
	conn  *websocket.Conn
	sizes chan remotecommand.TerminalSize
	done  <-chan struct{}

	// A socket takes one writer at a time, and the executor's may outlive the stream.
	mu       sync.Mutex
	silenced bool
}

func (t *terminal) read(typed io.Writer) error {
	t.conn.SetReadLimit(maxKeystrokes)
	for {
		var input terminalInput
		if err := t.conn.ReadJSON(&input); err != nil {
			return err
		}

		if input.Keys != "" {
			// This fails only once the shell has ended, which the stream reports.
			_, _ = io.WriteString(typed, input.Keys)
			continue
		}
		select {
		case <-t.sizes: // Only the last size counts.
		default:
		}
		t.sizes <- remotecommand.TerminalSize{Width: input.Cols, Height: input.Rows}
	}
}

// Write implements io.Writer.
func (t *terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.silenced {
		return 0, io.ErrClosedPipe
	}
	_ = t.conn.SetWriteDeadline(time.Now().Add(time.Minute)) // It only stores the time.
	return len(output), t.conn.WriteMessage(websocket.BinaryMessage, output)
}

func (t *terminal) silence() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.silenced = true
	_ = t.conn.SetWriteDeadline(time.Now().Add(time.Minute))
}

// Next implements remotecommand.TerminalSizeQueue.
func (t *terminal) Next() *remotecommand.TerminalSize {
	select {
	case size := <-t.sizes:
		return &size
	case <-t.done:
		return nil
	}
}
