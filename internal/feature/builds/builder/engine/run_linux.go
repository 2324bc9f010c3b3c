package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	kaniko "github.com/osscontainertools/kaniko/pkg/config"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

const (
	workDir   = buildjob.Dir + "/work"
	sourceDir = workDir + "/source"
)

// A build is one run of a job.
type build struct {
	gate *gateClient
	job  buildjob.Job
	root *rootfs
	// context is the folder of the source that the steps see.
	context string
	// unpacked holds the folders into which whole images have been unpacked, by their layers.
	unpacked map[string]string
	stages   []buildjob.Stage
}

// Run carries out the job that the gate has. If that fails, the error is a buildjob.Failure, which has been logged and reported.
func Run(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if err := contained(os.Getpid(), program, os.Getenv(buildjob.RootVar)); err != nil {
		return err
	}

	// Steps may run as root too. This keeps them from the engine's memory, and from its connection to the gate.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	gate, err := connect(ctx)
	if err != nil {
		return err
	}
	output, err := captureOutput()
	if err != nil {
		return err
	}

	b := &build{gate: gate, unpacked: map[string]string{}}
	failed := buildjob.Fail(buildjob.GenericBuildFailed, b.run(ctx))
	report := buildjob.Report{Stages: b.stages}
	if failure, ok := errors.AsType[*buildjob.Failure](failed); ok {
		fmt.Println("error:", failure.Message)
		report.Failure = failure
	}

	if snippet := output.end(); failed != nil {
		report.Snippet = snippet
	}
	return errors.Join(gate.post(ctx, "/result", report, nil), failed)
}

// contained returns an error unless this process is the first of a build container, in the folder that the builder's image gives it.
func contained(pid int, program, rootImage string) error {
	if pid != 1 || program != buildjob.Program || rootImage == "" {
		return errors.New("a build rewrites the root of the file system, so it runs only as the first process of a build pod's container")
	}
	return nil
}

func (b *build) run(ctx context.Context) (err error) {
	if err := b.gate.get(ctx, "/job", &b.job); err != nil {
		return err
	}
	if err := b.prepare(); err != nil {
		return err
	}
	if b.root, err = openRoot(ctx, b.gate, os.Getenv(buildjob.RootVar)); err != nil {
		return buildjob.Fail(buildjob.PullBuilderImageFailed, err)
	}

	if err := b.timed("FetchInputs", func() error { return b.fetchInputs(ctx) }); err != nil {
		return err
	}

	var image *buildjob.Image
	err = b.timed("Build", func() (err error) {
		if b.job.Docker != nil {
			image, err = b.fromDockerfile(ctx)
			return buildjob.Fail(buildjob.DockerBuildFailed, err)
		}
		image, err = b.fromSource(ctx)
		return err
	})
	if err != nil {
		return err
	}
	b.describe(image)

	if command := hookCommand(b.job.PostCommit, image.Config.Config.Entrypoint); command != nil {
		if err := b.timed("PostCommit", func() error { return b.runHook(ctx, image, command) }); err != nil {
			return buildjob.Fail(buildjob.PostCommitHookFailed, fmt.Errorf("the post-commit hook failed: %w", err))
		}
	}

	if b.job.Output == "" {
		fmt.Println("The build has no output, so its image is not pushed")
		return nil
	}
	return b.timed("PushImage", func() error { return b.push(ctx, image) })
}

// prepare makes kaniko's instructions mean what Docker's do, and quiets it unless the build asks for more.
func (b *build) prepare() error {
	features := &kaniko.FF
	features.RunHonorGroup, features.ExpandHeredoc, features.UntarSkipRoot = true, true, true
	features.PrecompileDockerignore, features.ScopedDockerignore = true, true

	logrus.SetOutput(os.Stdout)
	logrus.SetFormatter(plainLines{})
	logrus.SetLevel(logrus.WarnLevel)
	for _, v := range b.job.Env {
		if level, _ := strconv.Atoi(v.Value); v.Name == "BUILD_LOGLEVEL" && level >= 2 {
			logrus.SetLevel(logrus.InfoLevel)
		}
	}

	unix.Umask(0o022)
	return errors.Join(os.Mkdir(workDir, 0o700), os.Mkdir(sourceDir, 0o755))
}

func (b *build) timed(name string, do func() error) error {
	start := time.Now()
	err := do()
	b.stages = append(b.stages, buildjob.Stage{Name: name, Start: start, Duration: time.Since(start)})
	return err
}

func (b *build) push(ctx context.Context, image *buildjob.Image) error {
	fmt.Printf("Pushing image %s ...\n", b.job.Output)

	var digest string
	if err := b.gate.post(ctx, "/push", image, &digest); err != nil {
		return buildjob.Fail(buildjob.PushFailed, fmt.Errorf("pushing %s: %w", b.job.Output, err))
	}
	fmt.Printf("Pushed %s\nPush successful\n", digest)
	return nil
}
