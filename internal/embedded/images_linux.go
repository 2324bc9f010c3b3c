package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// LoadImage implements control.Supervisor.
func (c *cluster) LoadImage(ctx context.Context, archive io.Reader) ([]string, error) {
	if c.node == nil {
		return nil, errors.New("this cluster has no node to hold images; start it without --no-node")
	}
	names, err := c.runEngine(ctx, archive, "import-images", containerdSocket, c.nodeSettings().Snapshotter)
	return strings.Fields(names), err
}

// runEngine runs one of the engine's tools beside the components, and returns what it prints.
func (c *cluster) runEngine(ctx context.Context, stdin io.Reader, tool string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	line := c.engine(tool, args...)
	cmd := &exec.Cmd{Path: line[0], Args: line, Env: c.environment(), Stdin: stdin, Stdout: &stdout, Stderr: &stderr}
	if err := c.launch(cmd); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil {
		if message := strings.TrimSpace(stderr.String()); message != "" {
			return "", errors.New(strings.TrimPrefix(message, tool+": "))
		}
		return "", fmt.Errorf("%s: %w", tool, err)
	}
	return stdout.String(), nil
}
