package e2e

import (
	"fmt"
	"testing"

	"github.com/slipway-project/slipway/test/browser"
)

// twoContainers has one that fails on its first run alone.
const twoContainers = `
apiVersion: v1
kind: Pod
metadata: {name: duo}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: runs, emptyDir: {}}]
  containers:
  - {name: steady, image: %[1]s, command: [sh, -c, 'echo "<b>steady</b> here"; exec sleep 9999']}
  - name: flaky
    image: %[1]s
    command: [sh, -c, 'if [ -e /runs/one ]; then echo second run; exec sleep 9999; fi; touch /runs/one; echo first run broke; exit 3']
    volumeMounts: [{name: runs, mountPath: /runs}]
`

func TestTheConsoleShowsAPodAndOpensAShellInIt(t *testing.T) {
	t.Parallel()
	p := cluster(t).Session(t)
	b := consoleProject(t, p, "pia", "pods")
	p.OCWithInput(fmt.Sprintf(twoContainers, cluster(t).Busybox(t)), "create", "-f", "-")
	b.Click("#pods-duo .app")
	b.Sees("#container-flaky", "Running", "Restarts: 1", "exit code 3")
	b.Sees("#events", "Started")
	b.Click("#log-of-steady")
	b.Sees("#log", "<b>steady</b> here")
	b.Click("#log-of-flaky")
	b.Sees("#log", "second run")
	b.Click("#run")
	b.Sees("#log", "first run broke")

	b.Click("#open-terminal")
	b.Sees("#terminal-status", "Connected")
	b.Sees("#terminal", "$")
	b.Paste(`echo "<i>$(ls /runs)</i> $((6*7))"`)
	b.Press(browser.Enter)
	b.Sees("#terminal", "<i>one</i> 42")
	b.Paste("stty size | tr ' ' x\n")
	b.Until(`$("#terminal").innerText.includes($(".xterm-rows").children.length + "x")`)
	b.LooksRight("terminal")
	b.Paste("exit 0\n")
	b.Sees("#terminal-status", "The shell has ended")

	b.Click("#back")
	b.Sees("#usage", "millicores", "MiB")
	b.Until(`[...document.querySelectorAll("#usage polyline")].every((line) => line.points.length > 1)`)
	b.LooksRight("pod")
}
