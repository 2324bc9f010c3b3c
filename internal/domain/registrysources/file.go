package registrysources

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

// File is where the platform leaves the sources for the node, in the folder that they share.
const File = "registry-sources.json"

// Save replaces the file at path in one step, unless it holds these sources already.
func (s Sources) Save(path string) error {
	content, err := json.Marshal(s)
	if old, _ := os.ReadFile(path); err != nil || bytes.Equal(old, content) {
		return err
	}
	return atomicfile.Write(path, content)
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
