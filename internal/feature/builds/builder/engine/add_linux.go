package engine

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/opencontainers/go-digest"
	"github.com/osscontainertools/kaniko/pkg/util"

	"github.com/slipway-project/slipway/internal/feature/builds/builder/unpack"
)

// An addition is one source of an ADD: a name in the context, or in the folder that it was downloaded to.
type addition struct {
	files  util.FileContext
	name   string
	unpack bool
}

// planAdd does not use kaniko's ADD, which reads each file whole into memory, and would cache a download by its address.
func (d *dockerBuild) planAdd(ctx context.Context, s *stage, c *instructions.AddCommand) (action, error) {
	if len(c.ExcludePatterns) > 0 {
		return action{}, errCopyFlags
	}
	sources, err := util.ResolveEnvironmentReplacementList(c.SourcePaths, s.env(), true)
	if err != nil {
		return action{}, err
	}
	_, text, err := implementation(s, c, d.files)
	if err != nil {
		return action{}, err
	}

	var additions []addition
	inputs := []string{text}
	for _, source := range sources {
		found, hash, err := d.findAdditions(ctx, c, source)
		if err != nil {
			return action{}, err
		}
		additions, inputs = append(additions, found...), append(inputs, hash)
	}
	return action{inputs: inputs, watch: true, run: func() ([]string, error) { return nil, d.add(s, c, additions) }}, nil
}

func (d *dockerBuild) findAdditions(ctx context.Context, c *instructions.AddCommand, source string) (found []addition, hash string, err error) {
	if strings.HasPrefix(source, "git@") || util.IsSrcRemoteFileURL(source) && strings.HasSuffix(strings.Split(source, "#")[0], ".git") {
		return nil, "", errors.New("adding a git repository is not supported; clone it in a RUN")
	}
	if util.IsSrcRemoteFileURL(source) {
		return d.download(ctx, c, source)
	}
	if c.Checksum != "" {
		return nil, "", errors.New("--checksum is only for a download")
	}

	names, hash, err := d.findInContext([]string{source})
	for _, name := range names {
		found = append(found, addition{d.files, name, c.Unpack == nil || *c.Unpack})
	}
	return found, hash, err
}

func (d *dockerBuild) download(ctx context.Context, c *instructions.AddCommand, address string) ([]addition, string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, "", err
	}
	dir, err := os.MkdirTemp(workDir, "download")
	if err != nil {
		return nil, "", err
	}

	name := cmp.Or(strings.Trim(path.Base(path.Clean("/"+parsed.Path)), "/"), "download")
	file := filepath.Join(dir, name)
	if err := d.gate.download(ctx, address, file); err != nil {
		return nil, "", err
	}
	sum, err := hashFile(file)
	if err != nil {
		return nil, "", err
	}
	if c.Checksum != "" && digest.Digest(c.Checksum) != sum {
		return nil, "", fmt.Errorf("%s has the checksum %s", parsed.Redacted(), sum)
	}
	return []addition{{util.FileContext{Root: dir}, name, c.Unpack != nil && *c.Unpack}}, sum.String(), os.Chmod(file, 0o600)
}

func (d *dockerBuild) add(s *stage, c *instructions.AddCommand, additions []addition) error {
	copier, err := d.newCopier(s, len(additions)+len(c.SourceContents), c.DestPath, c.Chown, c.Chmod)
	if err != nil {
		return err
	}

	for _, a := range additions {
		var unpacked bool
		if a.unpack {
			unpacked, err = untar(filepath.Join(a.files.Root, a.name), copier.target)
		}
		if err == nil && !unpacked {
			err = copier.copy(a.files, a.name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
	}
	return copier.writeHeredocs(c.SourceContents)
}

// untar unpacks a file into a folder if it is a tar archive, compressed or not.
func untar(path, dir string) (unpacked bool, err error) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false, err
	}

	err = readPlain(path, func(plain io.Reader) error {
		_, err := tar.NewReader(plain).Next()
		unpacked = err == nil
		return nil
	})
	if !unpacked {
		return false, err
	}
	return true, readPlain(path, func(plain io.Reader) error {
		_, err := util.UnTar(plain, dir)
		return err
	})
}

// readPlain passes a file to use, without its compression if it has any.
func readPlain(path string, use func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	plain, err := unpack.Decompress(file)
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()
	return use(plain)
}
