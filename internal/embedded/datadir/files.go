package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

// WriteJSON stores value in the named file of the folder.
func (d Dir) WriteJSON(name string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(d.Path(name), append(content, '\n'))
}

// ReadJSON fills value from the named file, and leaves it as it is if there is
// no such file.
func (d Dir) ReadJSON(name string, value any) error {
	content, err := os.ReadFile(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", d.Path(name), err)
	}
	return nil
}

// GiveToUser makes the user who ran sudo the owner of path. Without sudo it
// does nothing.
func GiveToUser(path string) error {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() == 0 && uidErr == nil && gidErr == nil {
		return os.Lchown(path, uid, gid)
	}
	return nil
}
