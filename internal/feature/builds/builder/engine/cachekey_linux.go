package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/osscontainertools/kaniko/pkg/util"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// cacheFormat is raised when the engine comes to make another layer from the same inputs.
const cacheFormat = 1

// cacheKey names the result of a step. It rests on the layers beneath the step, not on how they were
// made, so a step that has run again with another result takes all later ones with it.
func cacheKey(image *buildjob.Image, inputs []string) string {
	config := image.Config.Config
	return buildjob.Digest(fmt.Appendf(nil, "%d %v %q %q %q %q", cacheFormat, image.DiffIDs(), config.User, config.WorkingDir, config.Shell, inputs)).Hex
}

func hashFile(path string) (digest.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return digest.FromReader(file)
}

// hashFiles covers the name, mode and content of all that is at or under paths of a context, less what it ignores. Times do not count.
func hashFiles(context util.FileContext, paths []string) (string, error) {
	sum := sha256.New()
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || context.ExcludesFile(path) {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}

		var content any
		switch {
		case info.Mode().IsRegular():
			content, err = hashFile(path)
		case info.Mode()&fs.ModeSymlink != 0:
			content, err = os.Readlink(path)
		}
		fmt.Fprintf(sum, "%q %v %q\n", strings.TrimPrefix(path, context.Root), info.Mode(), fmt.Sprint(content))
		return err
	}

	for _, path := range paths {
		if err := filepath.WalkDir(path, add); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// hashVolumes covers the files of mounted volumes.
func hashVolumes(dirs []string) (string, error) {
	var hashes []string
	for _, dir := range dirs {
		// The kubelet keeps a Secret's files behind this link, in a folder that is named after the time.
		content, err := filepath.EvalSymlinks(filepath.Join(dir, "..data"))
		if err != nil {
			content = dir
		}

		hash, err := hashFiles(util.FileContext{Root: content}, []string{content})
		if err != nil {
			return "", err
		}
		hashes = append(hashes, dir, hash)
	}
	return strings.Join(hashes, " "), nil
}
