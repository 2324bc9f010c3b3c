package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/sys/user"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// proxyVars returns the pod's proxy settings. Steps get them, and the image does not.
func proxyVars() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return name != "HTTP_PROXY" && name != "HTTPS_PROXY" && name != "NO_PROXY"
	})
}

// lookupUser finds a USER in the root as a container runtime would: one that has no entry is in group 0.
func lookupUser(name string) (*user.ExecUser, error) {
	return user.GetExecUserPath(name, &user.ExecUser{Home: "/"}, "/etc/passwd", "/etc/group")
}

// runIn runs a command in the root, as a container of an image with this configuration would.
func runIn(ctx context.Context, config v1.Config, stdout *os.File, command ...string) error {
	who, err := lookupUser(config.User)
	if err != nil {
		return err
	}
	dir := cmp.Or(config.WorkingDir, "/")
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Setenv("PATH", cmp.Or(getVar(config.Env, "PATH"), defaultPath))); err != nil {
		return err
	}

	credential := &syscall.Credential{Uid: uint32(who.Uid), Gid: uint32(who.Gid)}
	for _, group := range who.Sgids {
		credential.Groups = append(credential.Groups, uint32(group))
	}

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, os.Stderr
	cmd.Env = slices.Concat([]string{"PATH=" + defaultPath, "HOME=" + who.Home}, proxyVars(), config.Env) // The last of a name counts.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential, Setsid: true}
	return afterCommand(cmd.Run())
}

// afterCommand ends what a command left running, so that the root holds still, and words its error.
func afterCommand(err error) error {
	// As the first process of its container, the engine is spared, and is the parent of every orphan.
	if os.Getpid() == 1 {
		_ = syscall.Kill(-1, syscall.SIGKILL)
		for {
			if _, err := syscall.Wait4(-1, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
				break
			}
		}
	}

	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit
	}
	return err
}

// hookCommand returns the command line of a post-commit hook, or nil if there is none.
func hookCommand(hook buildjob.Hook, entrypoint []string) []string {
	switch {
	case hook.Script != "":
		return slices.Concat([]string{"/bin/sh", "-ic", hook.Script, "/bin/sh"}, hook.Args)
	case len(hook.Command) > 0:
		return slices.Concat(hook.Command, hook.Args)
	case len(hook.Args) > 0:
		return slices.Concat(entrypoint, hook.Args)
	}
	return nil
}

// runHook runs a command in the finished image. Its layers are with the gate, so what the command writes is lost.
func (b *build) runHook(ctx context.Context, image *buildjob.Image, command []string) error {
	fmt.Println("Running the post-commit hook ...")
	if err := errors.Join(b.root.show(ctx, image), b.root.edit(false)); err != nil {
		return err
	}
	return runIn(ctx, image.Config.Config, os.Stdout, command...)
}
