package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/slipway-project/slipway/internal/embedded/control"
)

// reportFD is the pipe on which a detached supervisor reports its start.
const reportFD = 3

type report struct {
	Line  string          `json:"line,omitempty"`
	Error string          `json:"error,omitempty"`
	Ready *control.Status `json:"ready,omitempty"`
}

// Detach runs this program again in the background with args, which must lead
// it to RunDetached, and relays its start to observer.
func Detach(ctx context.Context, args []string, observer Observer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	reports, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = reports.Close() }()
	cmd := exec.Command(self, args...)
	cmd.ExtraFiles = []*os.File{writer}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(cmd.Start(), writer.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()

	for decoder := json.NewDecoder(reports); ; {
		var r report
		switch err := decoder.Decode(&r); {
		case err != nil:
			return fmt.Errorf("the supervisor ended (%w); run `slipway up` without --detach to see why", cmd.Wait())
		case r.Error != "":
			_ = cmd.Wait()
			return errors.New(r.Error)
		case r.Ready != nil:
			observer.Ready(*r.Ready)
			return nil
		default:
			observer.Say(r.Line)
		}
	}
}

// RunDetached is Run in the process that Detach started.
func RunDetached(ctx context.Context, o Options) error {
	syscall.CloseOnExec(reportFD)
	parent := reporter{os.NewFile(reportFD, "reports")}
	err := Run(ctx, o, parent)
	if err != nil {
		parent.send(report{Error: err.Error()})
	}
	return err
}

type reporter struct{ pipe *os.File }

func (r reporter) Say(line string)             { r.send(report{Line: line}) }
func (r reporter) Ready(status control.Status) { r.send(report{Ready: &status}) }

// send ignores a parent that has gone: the cluster goes on without it.
func (r reporter) send(message report) { _ = json.NewEncoder(r.pipe).Encode(message) }
