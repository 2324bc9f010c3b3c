package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/pause"
)

var errNoNode = errors.New("this cluster has no node to hold images; start it without --no-node")

// LoadImage implements control.Supervisor.
func (c *cluster) LoadImage(ctx context.Context, archive io.Reader) ([]string, error) {
	if c.node == nil {
		return nil, errNoNode
	}
	names, err := c.runEngine(ctx, archive, "import-images", containerdSocket, c.nodeSettings().Snapshotter)
	return strings.Fields(names), err
}

// ListImages implements control.Supervisor.
func (c *cluster) ListImages(ctx context.Context) ([]control.Image, error) {
	if c.node == nil {
		return nil, errNoNode
	}
	text, err := c.runEngine(ctx, nil, "list-images", containerdSocket)
	if err != nil {
		return nil, err
	}

	var images []control.Image
	err = json.Unmarshal([]byte(text), &images)
	return slices.DeleteFunc(images, func(image control.Image) bool { return image.Name == pause.Image }), err
}

// UnloadImage implements control.Supervisor.
func (c *cluster) UnloadImage(ctx context.Context, name string) error {
	if c.node == nil {
		return errNoNode
	}
	if name == pause.Image {
		return fmt.Errorf("%s is part of the cluster, which needs it", name)
	}
	_, err := c.runEngine(ctx, nil, "remove-image", containerdSocket, name)
	return err
}

// runEngine runs one of the engine's tools beside the components, and returns what it prints.
func (c *cluster) runEngine(ctx context.Context, stdin io.Reader, tool string, args ...string) (string, error) {
	var stdout strings.Builder
	err := c.pipeEngine(ctx, stdin, &stdout, tool, args...)
	return stdout.String(), err
}

func (c *cluster) pipeEngine(ctx context.Context, stdin io.Reader, stdout io.Writer, tool string, args ...string) error {
	var stderr strings.Builder
	line := c.engine(tool, args...)
	cmd := &exec.Cmd{Path: line[0], Args: line, Env: c.environment(), Stdin: stdin, Stdout: stdout, Stderr: &stderr}
	if err := c.launch(cmd); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()

	err := cmd.Wait()
	if err == nil {
		return nil
	}
	if message := strings.TrimSpace(stderr.String()); message != "" {
		return errors.New(strings.TrimPrefix(message, tool+": "))
	}
	return fmt.Errorf("%s: %w", tool, err)
}
