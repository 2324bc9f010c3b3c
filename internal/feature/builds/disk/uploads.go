// Package disk keeps the uploads of binary builds and the layer cache in a folder that all replicas share.
package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const (
	// MaxUpload bounds one upload, and maxWaiting those of a project whose builds have not ended.
	MaxUpload  = 1 << 30
	maxWaiting = 4 << 30
)

var (
	// ErrTooLarge is wrapped by the error for something that passes a limit.
	ErrTooLarge = errors.New("too large")
	// ErrNoRoom is wrapped by the error for an upload that must wait for earlier ones to be used.
	ErrNoRoom = errors.New("the project has too many uploads waiting")

	uploadID = regexp.MustCompile(`^[A-Z2-7]{26}$`)
)

// Uploads is the folder of uploads that wait for their builds.
type Uploads string

// Save spools an upload, and returns its id.
func (u Uploads) Save(project string, content io.Reader) (id string, err error) {
	var waiting int64
	for _, file := range list(filepath.Join(string(u), project)) {
		waiting += file.size
	}
	if waiting >= maxWaiting {
		return "", fmt.Errorf("%w (%d GiB); let its builds end, or cancel them", ErrNoRoom, maxWaiting>>30)
	}

	id = rand.Text()[:26]
	err = write(filepath.Join(string(u), project, id), func(file *os.File) error {
		size, err := io.Copy(file, io.LimitReader(content, MaxUpload+1))
		if size > MaxUpload {
			return ErrTooLarge
		}
		return err
	})
	return id, err
}

// Open returns an upload of a project. The id may come from a user.
func (u Uploads) Open(project, id string) (*os.File, error) {
	if !uploadID.MatchString(id) {
		return nil, fs.ErrNotExist
	}
	return os.Open(filepath.Join(string(u), project, id))
}

// Remove deletes an upload. One that stays is removed by Sweep.
func (u Uploads) Remove(project, id string) {
	if uploadID.MatchString(id) {
		_ = os.Remove(filepath.Join(string(u), project, id))
	}
}

// Sweep deletes the uploads from before a time that no build needs.
func (u Uploads) Sweep(before time.Time, needed func(id string) bool) {
	for _, file := range list(string(u)) {
		if file.used.Before(before) && !needed(filepath.Base(file.path)) {
			file.remove()
		}
	}
}
