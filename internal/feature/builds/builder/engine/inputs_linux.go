package engine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds/builder/unpack"
)

// sourceLimits bound a build's source, and the artifacts of an incremental one.
var sourceLimits = unpack.Limits{Bytes: 4 << 30, Files: 500_000}

// fetchInputs puts the source together, and finds the context in it. Links in the source never lead a write outside.
func (b *build) fetchInputs(ctx context.Context) (err error) {
	source := &b.job.Source
	if err := b.fetchSource(ctx); err != nil {
		return buildjob.Fail(buildjob.FetchSourceFailed, err)
	}

	for _, input := range source.Images {
		if err := b.copyFromImage(ctx, input); err != nil {
			return buildjob.Fail(buildjob.FetchImageContentFailed, fmt.Errorf("copying from %s: %w", input.Name, err))
		}
	}

	if b.context, err = securejoin.SecureJoin(sourceDir, source.ContextDir); err != nil {
		return buildjob.Fail(buildjob.InvalidContextDirectory, err)
	}
	if source.Dockerfile != nil && (source.Repository == "" && !source.Upload || isDir(b.context)) {
		if err := writeFile(filepath.Join(b.context, "Dockerfile"), strings.NewReader(*source.Dockerfile)); err != nil {
			return buildjob.Fail(buildjob.ManageDockerfileFailed, err)
		}
	}
	if !isDir(b.context) {
		return buildjob.Fail(buildjob.InvalidContextDirectory, fmt.Errorf("the source has no folder %q, which contextDir names", source.ContextDir))
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (b *build) fetchSource(ctx context.Context) error {
	source := &b.job.Source
	receive := func(r io.Reader) error { return unpack.Archive(r, sourceDir, sourceLimits) }

	switch {
	case source.AsFile != "":
		fmt.Printf("Receiving source as the file %s ...\n", source.AsFile)
		receive = func(r io.Reader) error { return writeFile(filepath.Join(sourceDir, source.AsFile), r) }
	case source.Upload:
		fmt.Println("Receiving source as an archive ...")
	case source.Repository != "":
		fmt.Printf("Cloning %q ...\n", source.Repository)
		if err := b.gate.get(ctx, "/revision", &source.Revision); err != nil {
			return fmt.Errorf("cloning %s: %w", source.Repository, err)
		}
		commit := source.Revision
		fmt.Printf("\tCommit:\t%s (%s)\n\tAuthor:\t%s <%s>\n\tDate:\t%s\n", commit.Commit, commit.Message, commit.Author.Name, commit.Author.Email, commit.Date)
	default:
		return nil
	}

	if err := b.gate.read(ctx, "/source", receive); err != nil {
		return fmt.Errorf("receiving the source: %w", err)
	}
	return nil
}

func (b *build) copyFromImage(ctx context.Context, input buildjob.ImageInput) error {
	if len(input.Paths) == 0 {
		return nil
	}

	fmt.Printf("Copying files from %s ...\n", input.Name)
	image, err := b.gate.image(ctx, input.Name)
	if err != nil {
		return err
	}
	root, err := b.unpackImage(ctx, image)
	if err != nil {
		return err
	}

	for _, path := range input.Paths {
		// A path that ends in "/." has "." as its last part, so what is in it lands in the folder itself.
		target, err := securejoin.SecureJoin(sourceDir, filepath.Join(path.Dir, filepath.Base(path.Source)))
		if err != nil {
			return err
		}
		if err := copyOut(root, path.Source, target); err != nil {
			return err
		}
	}
	return nil
}

// copyOut copies a path of the image that is unpacked at root. A link at that path is followed within the image.
func copyOut(root, path, target string) error {
	source, err := securejoin.SecureJoin(root, path)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(source); err != nil {
		return fmt.Errorf("the image has no %s", path)
	}
	return copyPath(source, target)
}

// addFilesToContext writes the keys of Secrets and ConfigMaps where a Dockerfile can copy them.
func (b *build) addFilesToContext() error {
	for _, input := range b.job.Source.Files {
		dir, err := securejoin.SecureJoin(b.context, input.Dir)
		if err != nil {
			return err
		}
		for name, content := range input.Data {
			if err := writeFile(filepath.Join(dir, name), bytes.NewReader(content)); err != nil {
				return err
			}
		}
	}
	return nil
}
