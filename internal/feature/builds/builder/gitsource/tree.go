package gitsource

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// maxNesting ends a chain of submodules that lead to each other.
const maxNesting = 8

func (a *access) withSubmodules(ctx context.Context, uri string, commit *object.Commit, depth int) (*Checkout, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("submodules are nested more than %d deep", maxNesting)
	}
	tree, err := commit.Tree()
	if err != nil {
		return nil, err
	}
	modules, err := submodulesOf(tree)
	if err != nil {
		return nil, fmt.Errorf("reading .gitmodules: %w", err)
	}

	checkout := &Checkout{commit: commit, submodules: map[string]*Checkout{}}
	for _, module := range modules {
		dir := path.Clean(module.Path)
		entry, err := tree.FindEntry(dir)
		if err != nil || entry.Mode != filemode.Submodule {
			continue // As git does, for one that has been removed from the tree only.
		}

		address := relativeTo(uri, module.URL)
		pinned, err := a.fetch(ctx, address, "", entry.Hash.String())
		if err == nil {
			checkout.submodules[dir], err = a.withSubmodules(ctx, address, pinned, depth+1)
		}
		if err != nil {
			return nil, fmt.Errorf("submodule %s: %w", dir, err)
		}
	}
	return checkout, nil
}

func submodulesOf(tree *object.Tree) (map[string]*config.Submodule, error) {
	file, err := tree.File(".gitmodules")
	if errors.Is(err, object.ErrFileNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	text, err := file.Contents()
	if err != nil {
		return nil, err
	}
	modules := config.NewModules()
	err = modules.Unmarshal([]byte(text))
	return modules.Submodules, err
}

// relativeTo resolves the address of a submodule against that of its parent.
func relativeTo(parent, address string) string {
	server, err := transport.NewEndpoint(parent)
	if err != nil || !strings.HasPrefix(address, "./") && !strings.HasPrefix(address, "../") {
		return address
	}
	return strings.TrimSuffix(parent, server.Path) + path.Join(server.Path, address)
}

// WriteTar writes the files of the commit and of its submodules, each with its commit's time.
func (c *Checkout) WriteTar(w io.Writer) error {
	archive := tar.NewWriter(w)
	if err := c.write(archive, ""); err != nil {
		return err
	}
	return archive.Close()
}

func (c *Checkout) write(archive *tar.Writer, dir string) error {
	files, err := c.commit.Files()
	if err != nil {
		return err
	}
	err = files.ForEach(func(file *object.File) error {
		return writeFile(archive, &tar.Header{Name: path.Join(dir, file.Name), ModTime: c.commit.Committer.When}, file)
	})
	if err != nil {
		return err
	}

	for name, module := range c.submodules {
		if err := module.write(archive, path.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(archive *tar.Writer, header *tar.Header, file *object.File) (err error) {
	if file.Mode == filemode.Symlink {
		header.Typeflag, header.Mode = tar.TypeSymlink, 0o777
		if header.Linkname, err = file.Contents(); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}

	header.Typeflag, header.Mode, header.Size = tar.TypeReg, 0o644, file.Size
	if file.Mode == filemode.Executable {
		header.Mode = 0o755
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}

	content, err := file.Reader()
	if err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return errors.Join(err, content.Close())
}
