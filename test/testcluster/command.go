package testcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Patience is how long tests wait for anything. It only bounds a failure.
const Patience = 2 * time.Minute

// Root returns the root of the repository.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
})

// Binary returns the path of a program that `make build` made.
func Binary(name string) string { return filepath.Join(Root(), "bin", name) }

// Command is one run of a program.
type Command struct {
	Program string
	Args    []string
	// Env is added to the test's own.
	Env   []string
	Stdin string
}

// Run returns the standard output. An error holds the standard error.
func (c Command) Run(ctx context.Context) (string, error) {
	stdout, stderr, err := c.Outputs(ctx)
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(c.Program), strings.Join(c.Args, " "), err, stderr)
	}
	return stdout, err
}

// Outputs returns the standard output and the standard error.
func (c Command) Outputs(ctx context.Context) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Patience)
	defer cancel()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(ctx, c.Program, c.Args...)
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}
