package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/osscontainertools/kaniko/pkg/commands"
	"github.com/osscontainertools/kaniko/pkg/util"
)

// keepOwner as a user or group means that of the source.
const keepOwner = -1

// A copier puts the files of one COPY or ADD into the root.
//
// kaniko's own would give an existing destination to root, turn a link to a folder such as /bin into
// an empty folder, and write through a link that it should replace.
type copier struct {
	root *rootfs
	// target is absolute. With intoDir it is a folder, and otherwise a single file gets its name.
	target  string
	intoDir bool

	uid, gid int
	chmod    func(fs.FileMode) fs.FileMode
	env      []string

	written []string
}

// newCopier returns a copier for a number of sources. The root must hold the stage, whose users chown may name.
func (d *dockerBuild) newCopier(s *stage, sources int, destination, chown, chmod string) (*copier, error) {
	env := s.env()
	target, targetErr := util.ResolveEnvironmentReplacement(destination, env, true)
	uid, gid, ownerErr := util.GetUserGroup(chown, env)
	change, unchanged, modeErr := util.GetChmod(chmod, env)
	if err := errors.Join(targetErr, ownerErr, modeErr); err != nil {
		return nil, err
	}

	c := &copier{root: d.root, target: commands.ToAbsPath(target, s.image.Config.Config.WorkingDir), uid: int(uid), gid: int(gid), chmod: change.Apply, env: env}
	c.intoDir = strings.HasSuffix(target, "/") || strings.HasSuffix(destination, "/.") || target == "." || isDir(c.target)
	if sources > 1 && !c.intoDir {
		return nil, errors.New("with several sources, the destination must be a folder that ends in /")
	}

	c.target = filepath.Clean(c.target)
	if unchanged {
		c.chmod = func(mode fs.FileMode) fs.FileMode { return mode }
	}
	return c, nil
}

func (c *copier) targetOf(name string) string {
	if c.intoDir {
		return filepath.Join(c.target, filepath.Base(name))
	}
	return c.target
}

// copy copies a file of a context, or what is in one of its folders. A link that is named itself is followed, within the context.
func (c *copier) copy(from util.FileContext, name string) error {
	source, err := securejoin.SecureJoin(from.Root, name)
	if err != nil {
		return err
	}

	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || from.ExcludesFile(path) {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case path != source:
			return c.place(path, info, filepath.Join(c.target, path[len(source):]))
		case !info.IsDir():
			return c.place(path, info, c.targetOf(name))
		case isDir(c.target) && !c.root.holdsForeign(c.target):
			return nil
		}
		c.written = append(c.written, c.target)
		return c.mkdir(c.target)
	})
}

func (c *copier) mkdir(dir string) error { return mkdirAs(dir, max(c.uid, 0), max(c.gid, 0)) }

func (c *copier) place(source string, info fs.FileInfo, target string) error {
	if c.root.isForeign(target) {
		fmt.Printf("warning: %s belongs to the container, and is not copied\n", target)
		return nil
	}
	if err := c.mkdir(filepath.Dir(target)); err != nil {
		return err
	}

	var err error
	switch existing, _ := os.Lstat(target); {
	case info.IsDir() && isDir(target) && !existing.IsDir():
		return nil // The files go where the link leads.
	case info.IsDir() && isDir(target):
	case info.IsDir():
		err = errors.Join(removeFile(target), os.Mkdir(target, 0o755))
	case info.Mode()&fs.ModeSymlink != 0:
		err = copyLink(source, target)
	case info.Mode().IsRegular():
		err = copyContent(source, target)
	default:
		return nil
	}
	if err != nil {
		return err
	}

	c.written = append(c.written, target)
	return c.setMetadata(source, info, target)
}

func (c *copier) setMetadata(source string, info fs.FileInfo, target string) error {
	uid, gid := c.uid, c.gid
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && uid == keepOwner {
		uid, gid = int(stat.Uid), int(stat.Gid)
	}
	if err := os.Lchown(target, uid, gid); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return err
	}

	// A change of owner drops both the setuid bit and the capabilities, so they come after it.
	return errors.Join(os.Chmod(target, c.chmod(info.Mode())), util.CopyCapabilities(source, target), os.Chtimes(target, info.ModTime(), info.ModTime()))
}

// writeHeredocs makes the files whose text is in the Dockerfile.
func (c *copier) writeHeredocs(contents []instructions.SourceContent) (err error) {
	for _, content := range contents {
		text, target := content.Data, c.targetOf(content.Path)
		if content.Expand {
			if text, err = util.ResolveEnvironmentReplacementRaw(text, c.env); err != nil {
				return err
			}
		}

		if err := errors.Join(c.mkdir(filepath.Dir(target)), writeFile(target, strings.NewReader(text))); err != nil {
			return err
		}
		if err := errors.Join(os.Lchown(target, c.uid, c.gid), os.Chmod(target, c.chmod(0o644))); err != nil {
			return err
		}
		c.written = append(c.written, target)
	}
	return nil
}
