// Package datadir owns an embedded cluster's data folder: where it is, its
// format version, its lock, and who its files belong to.
package datadir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// Format is the version of the folder's layout that this build writes.
const Format = 1

// AdminContext names the administrator's context in the folder's kubeconfig.
const AdminContext = "slipway"

// MarkerFile holds the Marker.
const MarkerFile = "slipway.json"

// ErrForeign says that a folder or a backup has no marker of Slipway's.
var ErrForeign = errors.New("is not a Slipway data folder")

// Dir is the absolute path of a data folder.
type Dir string

// Marker is the file that makes a folder Slipway's.
type Marker struct {
	Format int `json:"format"`
	// ID tells this cluster's cgroup from those of other clusters.
	ID string `json:"id"`
}

// Resolve returns the folder at path. An empty path means $SLIPWAY_DATA_DIR, or
// else .slipway in the home of the user, who is the same with and without sudo.
func Resolve(path string) (Dir, error) {
	if path == "" {
		path = os.Getenv("SLIPWAY_DATA_DIR")
	}
	if path == "" {
		home, err := userHome()
		if err != nil {
			return "", fmt.Errorf("%w; name a folder with --data-dir", err)
		}
		path = filepath.Join(home, ".slipway")
	}
	absolute, err := filepath.Abs(path)
	return Dir(absolute), err
}

func userHome() (string, error) {
	if name := os.Getenv("SUDO_USER"); name != "" && os.Geteuid() == 0 {
		if account, err := user.Lookup(name); err == nil {
			return account.HomeDir, nil
		}
	}
	return os.UserHomeDir()
}

// Path returns the path of a file in the folder.
func (d Dir) Path(elements ...string) string {
	return filepath.Join(append([]string{string(d)}, elements...)...)
}

// Kubeconfig returns the path of the administrator's kubeconfig.
func (d Dir) Kubeconfig() string { return d.Path("kubeconfig") }

// Marker reads the folder's marker. The error is fs.ErrNotExist for a folder
// that is absent or empty, and so free to be used.
func (d Dir) Marker() (Marker, error) {
	var marker Marker
	content, err := os.ReadFile(d.Path(MarkerFile))
	if errors.Is(err, fs.ErrNotExist) && d.empty() {
		return marker, err
	}
	if errors.Is(err, fs.ErrPermission) {
		return marker, fmt.Errorf("%w; run this through sudo", err)
	}
	return ParseMarker(string(d), content)
}

// ParseMarker reads the marker of the folder or backup at path.
func ParseMarker(path string, content []byte) (Marker, error) {
	var marker Marker
	if json.Unmarshal(content, &marker) != nil || marker.Format < 1 || marker.ID == "" {
		return marker, fmt.Errorf("%s %w, so it is left alone; name another with --data-dir", path, ErrForeign)
	}
	if marker.Format > Format {
		return marker, fmt.Errorf("%s was written by a newer Slipway (format %d; this one reads up to %d); upgrade Slipway to open it", path, marker.Format, Format)
	}
	return marker, nil
}

func (d Dir) empty() bool {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		// A folder that is a disk of its own has lost+found, and a crash during
		// the first start may leave a draft of the marker.
		if name := entry.Name(); name != "lost+found" && !strings.HasPrefix(name, "."+MarkerFile) {
			return false
		}
	}
	return true
}

// Init returns the folder's marker, writing one if the folder is new. The
// caller holds the lock.
func (d Dir) Init() (Marker, error) {
	marker, err := d.Marker()
	if !errors.Is(err, fs.ErrNotExist) {
		return marker, err
	}
	marker = Marker{Format: Format, ID: strings.ToLower(rand.Text()[:10])}
	if err := d.WriteJSON(MarkerFile, marker); err != nil {
		return marker, err
	}
	return marker, errors.Join(GiveToUser(string(d)), GiveToUser(d.Path(MarkerFile)))
}

// Purge removes the folder, if it is Slipway's. The caller holds the lock.
func (d Dir) Purge() error {
	if _, err := d.Marker(); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return err
	}
	// The marker goes last, so that a purge that fails can be run again.
	for _, entry := range entries {
		if name := entry.Name(); name != MarkerFile && name != "lost+found" {
			if err := os.RemoveAll(d.Path(name)); err != nil {
				return err
			}
		}
	}
	if err := os.Remove(d.Path(MarkerFile)); err != nil {
		return err
	}
	_ = os.Remove(string(d)) // A mount point stays, empty.
	return nil
}
