package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestTheCLIReachesThePodsOfADeploymentConfig(t *testing.T) {
	w := newWebConfig(t)
	w.apply()
	w.Slipway("rollout", "status", "dc/web")
	w.Slipway("set", "env", "dc/web", "COLOR=blue")
	w.Slipway("rollout", "status", "dc/web")
	slipway := testcluster.Binary("slipway")

	for command, want := range map[string]string{
		"rsh dc/web env":            "COLOR=blue",
		"rsh -c web dc/web ls -d /": "/\n",
		"exec dc/web -- env":        "COLOR=blue",
		"logs dc/web":               "hello",
		"logs dc/web --all-pods":    "/web] hello",
	} {
		testcluster.Eventually(t, func() error {
			out, err := w.Command(slipway, strings.Fields(command)...).Run(t.Context())
			return errors.Join(err, showsInOrder(out, want))
		})
	}

	shell := w.Command(slipway, "rsh", "dc/web")
	shell.Stdin = "echo $COLOR; exit 7\n"
	out, err := shell.Run(t.Context())
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 7 || out != "blue\n" {
		t.Errorf("the shell printed %q and ended with %v", out, err)
	}

	forward := exec.CommandContext(t.Context(), slipway, "port-forward", "dc/web", "--address=127.0.0.1", ":8080")
	forward.Env = append(os.Environ(), w.Command(slipway).Env...)
	forward.Stderr = t.Output()
	lines, err := forward.StdoutPipe()
	if err == nil {
		err = forward.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = forward.Wait() })
	var address string
	if _, err := fmt.Fscanf(bufio.NewReader(lines), "Forwarding from %s", &address); err != nil {
		t.Fatal(err)
	}
	response, err := (&http.Client{Timeout: testcluster.Patience}).Get("http://" + address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if page, err := io.ReadAll(response.Body); string(page) != "hello\n" {
		t.Errorf("the forwarded port answered %q, %v", page, err)
	}
}
