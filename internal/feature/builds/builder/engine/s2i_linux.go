package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds/builder/unpack"
)

const (
	s2iLabelPrefix = "io.openshift.s2i."
	// appRoot is where the files of Secrets and ConfigMaps go, unless their folder is absolute.
	appRoot      = "/opt/app-root/src"
	artifactsDir = workDir + "/artifacts"
)

// A sourceBuild runs a builder image's assemble script on the source, and makes one layer of the result.
type sourceBuild struct {
	*build

	image *buildjob.Image
	// config is the image's, and so that of the scripts.
	config *v1.Config
	// destination is the parent of the folders src, scripts and artifacts.
	destination string
}

func (b *build) fromSource(ctx context.Context) (*buildjob.Image, error) {
	image, err := b.gate.image(ctx, b.job.From)
	if err != nil {
		return nil, buildjob.Fail(buildjob.PullBuilderImageFailed, err)
	}
	s := &sourceBuild{build: b, image: image, config: &image.Config.Config}
	s.destination = filepath.Join("/", cmp.Or(s.config.Labels[s2iLabelPrefix+"destination"], "/tmp"))
	fmt.Println("Building on", b.job.From)

	if err := s.configure(); err != nil {
		return nil, err
	}
	if b.job.S2I.Incremental {
		if err := s.saveArtifacts(ctx); err != nil {
			fmt.Println("Building without earlier artifacts:", err)
			if err := os.RemoveAll(artifactsDir); err != nil {
				return nil, err
			}
		}
	}
	if err := s.assemble(ctx); err != nil {
		return nil, err
	}

	layer, err := b.root.commit(ctx, "")
	record(image, "assemble", layer)
	return image, err
}

// configure sets the user and the variables, which the scripts and the image share.
func (s *sourceBuild) configure() error {
	s.config.User = cmp.Or(s.config.Labels[s2iLabelPrefix+"assemble-user"], s.config.User, "1001")
	name, _, _ := strings.Cut(s.config.User, ":")
	if uid, err := strconv.Atoi(name); !s.job.S2I.AllowRoot && (err != nil || uid < 1) {
		return buildjob.Fail(buildjob.AssembleUserForbidden, fmt.Errorf(
			"the builder image's user is %q; it must be a number from 1 up, unless the build's service account may use the constraint anyuid", s.config.User))
	}
	if len(s.config.OnBuild) > 0 {
		return errors.New("the builder image has ONBUILD instructions, which only the Docker strategy carries out")
	}

	fromFile, err := readEnvironment(s.context)
	if err != nil {
		return err
	}
	for _, vars := range [][]buildjob.Var{fromFile, s.identity(), s.job.Env} {
		setVars(s.config, vars)
	}
	return nil
}

// saveArtifacts has the output's present image say what is worth keeping.
func (s *sourceBuild) saveArtifacts(ctx context.Context) error {
	if s.job.Output == "" {
		return errors.New("the build has no output")
	}
	previous, err := s.gate.image(ctx, s.job.Output)
	if err != nil {
		return fmt.Errorf("there is no earlier image (%w)", err)
	}
	archive, err := os.CreateTemp(workDir, "artifacts")
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()

	fmt.Println("Saving the artifacts of", s.job.Output)
	config := previous.Config.Config
	config.User = s.config.User
	err = s.root.visit(ctx, s.image, previous, func() error {
		script, err := s.findScript(ctx, "save-artifacts")
		if err != nil {
			return err
		}
		return runScript(ctx, config, archive, script)
	})
	if err != nil {
		return fmt.Errorf("save-artifacts: %w", err)
	}

	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(artifactsDir, 0o755), unpack.Archive(archive, artifactsDir, sourceLimits))
}

func (s *sourceBuild) assemble(ctx context.Context) error {
	if err := s.root.show(ctx, s.image); err != nil {
		return buildjob.Fail(buildjob.PullBuilderImageFailed, err)
	}
	if err := s.root.edit(true); err != nil {
		return err
	}

	assemble, assembleErr := s.findScript(ctx, "assemble")
	run, runErr := s.findScript(ctx, "run")
	if err := cmp.Or(assembleErr, runErr); err != nil {
		return err
	}
	if _, err := s.findScript(ctx, "save-artifacts"); err != nil && !errors.Is(err, errNoScript) {
		return err
	}
	s.config.Cmd = []string{run}

	secrets, err := s.install()
	if err != nil {
		return err
	}

	fmt.Println("Running", assemble)
	if err := runScript(ctx, *s.config, os.Stdout, assemble); err != nil {
		return fmt.Errorf("the script %s failed: %w", assemble, err)
	}

	for _, file := range secrets {
		if err := os.RemoveAll(file); err != nil {
			return err
		}
	}
	return nil
}

// runScript leaves it to the shell to start a script, which then needs no #! line.
func runScript(ctx context.Context, config v1.Config, stdout *os.File, script string) error {
	return runIn(ctx, config, stdout, "/bin/sh", "-c", `exec "$0"`, script)
}

// install puts the inputs where assemble expects them, as its user's. It returns the files that hold Secrets.
func (s *sourceBuild) install() (secrets []string, err error) {
	who, err := lookupUser(s.config.User)
	if err != nil {
		return nil, err
	}
	if err := removeIgnored(s.context); err != nil {
		return nil, err
	}

	for name, dir := range map[string]string{"src": s.context, "artifacts": artifactsDir} {
		if !isDir(dir) {
			continue
		}
		if err := errors.Join(chownAll(dir, who.Uid), copyPath(dir, filepath.Join(s.destination, name))); err != nil {
			return nil, err
		}
	}

	for _, input := range s.job.Source.Files {
		dir := input.Dir
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(appRoot, dir)
		}
		if err := mkdirAs(filepath.Clean(dir), who.Uid, 0); err != nil {
			return nil, err
		}

		for name, content := range input.Data {
			file := filepath.Join(dir, name)
			if err := errors.Join(writeFile(file, bytes.NewReader(content)), os.Chown(file, who.Uid, 0)); err != nil {
				return nil, err
			}
			if input.Secret {
				secrets = append(secrets, file)
			}
		}
	}
	return secrets, nil
}
