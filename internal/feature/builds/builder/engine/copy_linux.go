package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/osscontainertools/kaniko/pkg/util"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

var errCopyFlags = errors.New("--parents and --exclude are not supported; use .dockerignore, or copy each folder by itself")

func (d *dockerBuild) planCopy(ctx context.Context, s *stage, c *instructions.CopyCommand) (action, error) {
	if c.Parents || len(c.ExcludePatterns) > 0 {
		return action{}, errCopyFlags
	}
	patterns, err := util.ResolveEnvironmentReplacementList(c.SourcePaths, s.env(), true)
	if err != nil {
		return action{}, err
	}
	_, text, err := implementation(s, c, d.files)
	if err != nil {
		return action{}, err
	}

	if c.From == "" {
		names, hash, err := d.findInContext(patterns)
		return action{inputs: []string{text, hash}, run: func() ([]string, error) { return d.copyFiles(s, c, d.files, names) }}, err
	}

	from, err := d.source(ctx, c.From, s.index)
	if err != nil {
		return action{}, err
	}
	exported := util.FileContext{Root: exportDir(from.image)}
	return action{inputs: []string{text, exported.Root}, run: func() ([]string, error) {
		if err := d.exportFromLayers(ctx, from.image, patterns); err != nil {
			return nil, err
		}
		names, err := matching(exported.Root, patterns)
		if err != nil {
			return nil, err
		}
		return d.copyFiles(s, c, exported, names)
	}}, nil
}

func (d *dockerBuild) copyFiles(s *stage, c *instructions.CopyCommand, from util.FileContext, names []string) ([]string, error) {
	copier, err := d.newCopier(s, len(names)+len(c.SourceContents), c.DestPath, c.Chown, c.Chmod)
	if err != nil {
		return nil, err
	}

	for _, name := range names {
		if err := copier.copy(from, name); err != nil {
			return nil, err
		}
	}
	err = copier.writeHeredocs(c.SourceContents)
	return copier.written, err
}

// matching returns the names in a folder that patterns stand for. One without wildcards stands for itself. None leads out of the folder.
func matching(dir string, patterns []string) ([]string, error) {
	var names []string
	for _, pattern := range patterns {
		pattern = filepath.Join(".", filepath.Join("/", pattern))
		if !util.ContainsWildcards([]string{pattern}) {
			names = append(names, pattern)
			continue
		}

		matches, err := fs.Glob(os.DirFS(dir), pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		names = append(names, matches...)
	}
	return names, nil
}

// findInContext returns the names that patterns match in the context, and the hash of all that they hold.
func (d *dockerBuild) findInContext(patterns []string) (names []string, hash string, err error) {
	var paths []string
	for _, pattern := range patterns {
		matches, err := matching(d.context, []string{pattern})
		if err != nil {
			return nil, "", err
		}

		for _, name := range matches {
			path, err := securejoin.SecureJoin(d.context, name)
			if err == nil {
				_, err = os.Lstat(path)
			}
			switch ignored := !isDir(path) && d.files.ExcludesFile(path); {
			case err != nil:
				return nil, "", fmt.Errorf("%s is not in the build's context", name)
			case ignored && !util.ContainsWildcards([]string{pattern}):
				return nil, "", fmt.Errorf("%s is left out of the build's context by .dockerignore", name)
			case !ignored:
				names, paths = append(names, name), append(paths, path)
			}
		}
	}

	hash, err = hashFiles(d.files, paths)
	return names, fmt.Sprintf("%q %s", names, hash), err
}

// exportDir is where the files that are copied from an image are gathered. Its name changes whenever they do.
func exportDir(image *buildjob.Image) string {
	return filepath.Join(workDir, "exports", buildjob.Digest(fmt.Append(nil, image.DiffIDs())).Hex)
}

// exportForLaterStages saves what they will copy from a stage while the root still holds it, which spares unpacking it again.
func (d *dockerBuild) exportForLaterStages(s *stage) error {
	if !d.root.holds(s.image) {
		return nil
	}

	for index := s.index + 1; index < len(d.definitions); index++ {
		for _, command := range d.definitions[index].Commands {
			c, ok := command.(*instructions.CopyCommand)
			if !ok || d.stageNamed(c.From, index) != s.index {
				continue
			}
			for _, pattern := range c.SourcePaths {
				if err := d.exportFromRoot(s.image, filepath.Join("/", pattern)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// exportFromRoot leaves to exportFromLayers a pattern that has variables, matches nothing, or takes in a mount.
func (d *dockerBuild) exportFromRoot(image *buildjob.Image, pattern string) error {
	matches, _ := filepath.Glob(pattern)
	unfit := func(match string) bool {
		path, err := filepath.EvalSymlinks(match)
		return err != nil || d.root.isForeign(path) || d.root.holdsForeign(path)
	}
	if strings.ContainsAny(pattern, `$"'\`) || len(matches) == 0 || slices.ContainsFunc(matches, unfit) {
		return nil
	}
	return d.export(image, "/", pattern)
}

func (d *dockerBuild) exportFromLayers(ctx context.Context, image *buildjob.Image, patterns []string) error {
	for _, pattern := range patterns {
		pattern = filepath.Join("/", pattern)
		if d.exported[exportDir(image)+pattern] {
			continue
		}

		root, err := d.unpackImage(ctx, image)
		if err != nil {
			return err
		}
		if err := d.export(image, root, pattern); err != nil {
			return err
		}
	}
	return nil
}

// export gathers what a pattern matches in an image, whose files are at root.
func (d *dockerBuild) export(image *buildjob.Image, root, pattern string) error {
	names, err := matching(root, []string{pattern})
	if err != nil {
		return err
	}

	for _, name := range names {
		if err := copyOut(root, "/"+name, filepath.Join(exportDir(image), name)); err != nil {
			return err
		}
	}
	d.exported[exportDir(image)+pattern] = true
	return nil
}
