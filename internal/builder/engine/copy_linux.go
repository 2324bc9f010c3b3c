package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	kaniko "github.com/osscontainertools/kaniko/pkg/config"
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
		_, files, err := d.findInContext(patterns)
		return action{inputs: []string{text, files}, run: func() ([]string, error) { return copyFiles(s, c, d.files) }}, err
	}

	from, err := d.source(ctx, c.From, s.index)
	if err != nil {
		return action{}, err
	}
	renamed := *c
	renamed.From = exportName(from.image)
	return action{inputs: []string{text, renamed.From}, run: func() ([]string, error) {
		if err := d.exportFromLayers(ctx, from.image, patterns); err != nil {
			return nil, err
		}
		return copyFiles(s, &renamed, d.files)
	}}, nil
}

func copyFiles(s *stage, c *instructions.CopyCommand, files util.FileContext) ([]string, error) {
	command, _, err := implementation(s, c, files)
	if err != nil {
		return nil, err
	}

	err = command.ExecuteCommand(&s.image.Config.Config, s.args)
	return command.FilesToSnapshot(), err
}

// findInContext returns the names that patterns match in the context, and the hash of all that they hold.
func (d *dockerBuild) findInContext(patterns []string) (names []string, hash string, err error) {
	if names, err = util.ResolveSources(patterns, d.context); err != nil {
		return nil, "", err
	}

	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(d.context, name)
		info, err := os.Lstat(paths[i])
		switch {
		case err != nil || paths[i] != filepath.Join(d.context, filepath.Join("/", name)):
			return nil, "", fmt.Errorf("%s is not in the build's context", name)
		case slices.Contains(patterns, name) && !info.IsDir() && d.files.ExcludesFile(paths[i]):
			return nil, "", fmt.Errorf("%s is left out of the build's context by .dockerignore", name)
		}
	}

	hash, err = hashFiles(d.files, paths)
	return names, hash, err
}

// exportName names the folder from which kaniko copies an image's files. It changes whenever they do.
func exportName(image *buildjob.Image) string {
	return buildjob.Digest(fmt.Append(nil, image.DiffIDs())).Hex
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
		if d.exported[exportName(image)+pattern] {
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

// export copies what a pattern matches in an image, whose files are at root, to where kaniko looks for them.
func (d *dockerBuild) export(image *buildjob.Image, root, pattern string) error {
	dir, paths := filepath.Join(kaniko.KanikoInterStageDepsDir, exportName(image)), []string{filepath.Join(root, pattern)}
	err := os.MkdirAll(dir, 0o755)
	if err == nil && util.ContainsWildcards([]string{pattern}) {
		paths, err = filepath.Glob(paths[0])
	}
	if err != nil {
		return err
	}

	for _, path := range paths {
		path = filepath.Join("/", strings.TrimPrefix(path, root))
		if err := copyOut(root, path, filepath.Join(dir, path)); err != nil {
			return err
		}
	}
	d.exported[exportName(image)+pattern] = true
	return nil
}
