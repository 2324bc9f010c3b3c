package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/coreos/go-systemd/v22/journal"

	"github.com/slipway-project/slipway/internal/domain/shell"
	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

// passwordsFile takes the first passwords when the output is a service's log.
const passwordsFile = "first-passwords"

// terminal shows a start to the user.
type terminal struct {
	out io.Writer
	dir datadir.Dir
}

func (t terminal) Say(line string) { fmt.Fprintln(t.out, line) }

func (t terminal) Ready(status control.Status, accounts []embedded.Account) {
	fmt.Fprint(t.out, "\nSlipway is up.\n\n")
	printAddresses(t.out, status)
	if len(accounts) > 0 {
		fmt.Fprintf(t.out, "\n%s\n", t.handOver(accounts))
	}
	fmt.Fprintf(t.out, "\nFor oc and kubectl:\n\n  export KUBECONFIG=%s\n", shell.Quote(status.Kubeconfig))

	_, _ = daemon.SdNotify(true, daemon.SdNotifyReady) // Does nothing unless systemd started this.
}

// handOver returns what to tell the user of new accounts. Others read a service's log, so there it only names a private file.
func (t terminal) handOver(accounts []embedded.Account) string {
	var logins strings.Builder
	for _, account := range accounts {
		purpose := "Log in"
		if account.Admin {
			purpose = "To administer the cluster, log in"
		}
		fmt.Fprintf(&logins, "%s as %s with the password %s\n", purpose, account.Name, account.Password)
	}

	const reset = "`slipway user passwd NAME` sets another."
	if toJournal, _ := journal.StdoutIsJournalStream(); !toJournal && os.Getenv("NOTIFY_SOCKET") == "" {
		return logins.String() + "No password is shown again; " + reset
	}

	path := t.dir.Path(passwordsFile)
	if err := errors.Join(atomicfile.Write(path, []byte(logins.String())), datadir.GiveToUser(path)); err != nil {
		return fmt.Sprintf("The first passwords could not be saved (%v); %s", err, reset)
	}
	return fmt.Sprintf("The first passwords are not in this log. Read them with `sudo cat %s`, and then delete that file.", shell.Quote(path))
}
