// Package sources opens what -f names, by kubectl's rules: files, patterns, folders, URLs and "-".
package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/cli-runtime/pkg/resource"

	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// Read returns the manifests that the arguments name.
func Read(ctx context.Context, stdin io.Reader, recursive bool, arguments ...string) ([]*manifest.File, error) {
	var files []*manifest.File
	for _, argument := range arguments {
		names, err := expand(argument, recursive)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file, err := readOne(ctx, name, stdin)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

func isURL(name string) bool {
	return strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

func expand(argument string, recursive bool) ([]string, error) {
	if argument == "-" || isURL(argument) {
		return []string{argument}, nil
	}
	roots := []string{argument}
	if _, err := os.Stat(argument); errors.Is(err, fs.ErrNotExist) {
		if roots, _ = filepath.Glob(argument); len(roots) == 0 {
			return nil, fmt.Errorf("the path %q does not exist", argument)
		}
	}
	var names []string
	for _, root := range roots {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			names = append(names, root)
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return fmt.Errorf("reading %s: %w", root, err)
			case entry.IsDir() && path != "." && !recursive:
				return fs.SkipDir
			case !entry.IsDir() && slices.Contains(resource.FileExtensions, filepath.Ext(path)):
				names = append(names, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no file that ends in %s", argument, strings.Join(resource.FileExtensions, ", "))
	}
	return names, nil
}

func readOne(ctx context.Context, name string, stdin io.Reader) (*manifest.File, error) {
	content, err := Open(ctx, stdin, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return manifest.Read(Label(name), content)
}

// Label is what messages call a source.
func Label(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

// Open returns the content of one file or URL, or of stdin for "-".
func Open(ctx context.Context, stdin io.Reader, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(stdin), nil
	}
	if !isURL(name) {
		return os.Open(name)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		// kubectl takes a bare URL error for trouble with the cluster.
		return nil, fmt.Errorf("reading a manifest: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("reading %s: the server answered %s", name, response.Status)
	}
	return response.Body, nil
}
