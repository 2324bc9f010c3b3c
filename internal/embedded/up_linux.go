package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/node"
	"github.com/slipway-project/slipway/internal/embedded/rootless"
)

// reportFD is the pipe on which a supervisor that is a child reports its start.
const reportFD = 3

type report struct {
	Line     string          `json:"line,omitempty"`
	Error    string          `json:"error,omitempty"`
	Ready    *control.Status `json:"ready,omitempty"`
	Accounts []Account       `json:"accounts,omitempty"`
}

// withoutRoot reports whether the node needs a user namespace.
func (o Options) withoutRoot() bool { return !o.NoNode && os.Geteuid() != 0 }

// Up starts a cluster. It returns when the cluster has stopped or, with Detach, is ready.
//
// In the background, and without root, the supervisor is this program run again with
// childArgs, which must lead it to RunChild.
func Up(ctx context.Context, o Options, childArgs []string, observer Observer) error {
	if !o.Detach && !o.withoutRoot() {
		return supervise(ctx, o, observer)
	}

	found, err := preflight(o)
	if err != nil {
		return err
	}
	reports, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = reports.Close() }()

	cmd := exec.Command(found.self, childArgs...)
	cmd.ExtraFiles = []*os.File{writer}
	if !o.Detach {
		cmd.Stderr = os.Stderr
	}
	if o.withoutRoot() {
		err = rootless.Start(cmd, node.DelegateToUser)
	} else {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		err = cmd.Start()
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}

	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	return relay(cmd, reports, o.Detach, observer)
}

// relay passes a child's reports on to observer.
func relay(child *exec.Cmd, reports io.Reader, detach bool, observer Observer) error {
	for decoder := json.NewDecoder(reports); ; {
		var r report
		switch gone := decoder.Decode(&r) != nil; {
		case gone:
			err := child.Wait()
			if detach {
				return fmt.Errorf("the supervisor ended (%v); `slipway up` without --detach shows why", child.ProcessState)
			}
			if err != nil {
				return fmt.Errorf("the supervisor ended: %w", err)
			}
			return nil
		case r.Error != "":
			_ = child.Wait()
			return errors.New(r.Error)
		case r.Ready == nil:
			observer.Say(r.Line)
		default:
			observer.Ready(*r.Ready, r.Accounts)
			if detach {
				return nil
			}
		}
	}
}

// RunChild is the supervisor, in the process that Up started. Up reports its failure.
func RunChild(ctx context.Context, o Options) {
	syscall.CloseOnExec(reportFD)
	parent := reporter{os.NewFile(reportFD, "reports")}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if !o.Detach {
		go func() { // A cluster in the foreground does not outlive its command.
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}

	if err := supervise(ctx, o, parent); err != nil {
		parent.send(report{Error: err.Error()})
	}
}

type reporter struct{ pipe *os.File }

func (r reporter) Say(line string) { r.send(report{Line: line}) }

func (r reporter) Ready(status control.Status, accounts []Account) {
	r.send(report{Ready: &status, Accounts: accounts})
}

// send ignores a parent that has gone: the cluster goes on without it.
func (r reporter) send(message report) { _ = json.NewEncoder(r.pipe).Encode(message) }
