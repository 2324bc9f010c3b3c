// Package atomicfile replaces files in one step, so that a reader finds the old content or the new and never a mixture.
// The files are readable by their owner alone.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// Write replaces the file at path, and makes its folder if need be.
func Write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, content, 0o600)
}

// Fill replaces the file at path once fill has written a draft, which fill syncs if it must survive a power cut.
// It stands in for renameio's PendingFile, which does not exist on Windows.
func Fill(path string, fill func(draft *os.File) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "partial")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()

	if err := errors.Join(fill(draft), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
