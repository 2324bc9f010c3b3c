package deploy

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// maxUpload is the most that a build takes.
const maxUpload = 1 << 30

// A folder is the source of an app.
type folder struct {
	root string
	// gitignore is false if files that Git ignores are uploaded too.
	gitignore bool
}

// A file is one entry of an upload. Two lists of them are equal if nothing was saved in between.
type file struct {
	name           string
	mode           fs.FileMode
	size, modified int64
}

// list returns what is to be uploaded: all but .git, and what the folder's ignore files name.
func (f folder) list() (files []file, err error) {
	excluded, err := f.buildIgnores()
	if err != nil {
		return nil, err
	}

	var ignored []gitignore.Pattern
	var total int64
	err = fs.WalkDir(os.DirFS(f.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		var parts []string
		if name != "." {
			parts = strings.Split(name, "/")
			unwanted, err := excluded.MatchesOrParentMatches(name)
			if err != nil {
				return err
			}

			switch {
			case name == "Dockerfile":
			case entry.Name() == ".git" || gitignore.NewMatcher(ignored).Match(parts, entry.IsDir()):
				return skip(entry)
			case unwanted && excluded.Exclusions(): // A later line may bring back something beneath it.
				return nil
			case unwanted:
				return skip(entry)
			}

			info, err := entry.Info()
			if err != nil {
				return err
			}
			switch {
			case info.IsDir():
				files = append(files, file{name: name, mode: info.Mode()})
			case info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0:
				files = append(files, file{name, info.Mode(), info.Size(), info.ModTime().UnixNano()})
				total += info.Size()
			}
		}

		if total > maxUpload {
			return fmt.Errorf("%s holds more than the limit of %d GiB; name what the build does not need in .gitignore or .dockerignore", f.root, maxUpload>>30)
		}
		if !entry.IsDir() || !f.gitignore {
			return nil
		}
		patterns, err := f.gitIgnores(parts)
		ignored = append(ignored, patterns...)
		return err
	})
	return files, err
}

func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// read returns the text of a file that need not exist.
func (f folder) read(name string) (string, error) {
	name = filepath.Join(f.root, name)
	content, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return manifest.Text(name, content)
}

func (f folder) gitIgnores(dir []string) (patterns []gitignore.Pattern, err error) {
	text, err := f.read(path.Join(path.Join(dir...), ".gitignore"))
	for line := range strings.SplitSeq(text, "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, dir))
		}
	}
	return patterns, err
}

func (f folder) buildIgnores() (*patternmatcher.PatternMatcher, error) {
	var all []string
	for _, name := range []string{".dockerignore", ".s2iignore"} {
		text, err := f.read(name)
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(strings.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, patterns...)
	}

	matcher, err := patternmatcher.New(all)
	if err != nil {
		return nil, fmt.Errorf(".dockerignore or .s2iignore: %w", err)
	}
	return matcher, nil
}

// topNames returns the names directly in the folder, which tell its language.
func topNames(files []file) (names []string) {
	for _, f := range files {
		top, _, _ := strings.Cut(f.name, "/")
		names = append(names, top)
	}
	return slices.Compact(names)
}

// archive writes files as a tar stream. Links stay links, so nothing outside the folder is sent.
func (f folder) archive(w io.Writer, files []file) error {
	out := tar.NewWriter(w)
	for _, entry := range files {
		if err := f.add(out, entry.name); err != nil {
			return fmt.Errorf("uploading %s: %w", entry.name, err)
		}
	}
	return out.Close()
}

func (f folder) add(out *tar.Writer, name string) error {
	source := filepath.Join(f.root, name)
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}

	link, _ := os.Readlink(source) // Only a link has one.
	header, err := tar.FileInfoHeader(info, filepath.ToSlash(link))
	if err != nil {
		return err
	}
	// The app runs as another user than the one who saved the file, perhaps under umask 077.
	header.Mode |= 0o044 | (header.Mode&0o100)>>3 | (header.Mode&0o100)>>6
	header.Name, header.Uid, header.Gid, header.Uname, header.Gname = name, 0, 0, "", ""
	if err := out.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}

	content, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	_, err = io.CopyN(out, content, header.Size)
	return err
}
