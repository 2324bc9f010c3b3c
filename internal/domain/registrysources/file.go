package registrysources

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// File is where the platform leaves the sources for the node, in the folder that they share.
const File = "registry-sources.json"

// Save replaces the file at path in one step, unless it holds these sources already.
func (s Sources) Save(path string) error {
	content, err := json.Marshal(s)
	if old, _ := os.ReadFile(path); err != nil || bytes.Equal(old, content) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, content, 0o600)
}

// load allows everything where no platform has left a file.
func load(path string) (s Sources, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err == nil {
		err = json.Unmarshal(content, &s)
	}
	return s, err
}
