// Package passwd names a container's user, as CRI-O does on OpenShift. Programs such as
// whoami, ssh and initdb fail for a UID that the image's /etc/passwd does not have.
package passwd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

const (
	file = "etc/passwd"
	// maxSize keeps an image from having the node read a file of any length.
	maxSize = 1 << 20
)

// Complete gives the user of an OCI bundle an entry, if the image has none. The bundle's
// root must be mounted, and its process not yet started, so that nothing else changes the file.
func Complete(bundle string) error {
	content, err := os.ReadFile(filepath.Join(bundle, "config.json"))
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal(content, &spec); err != nil {
		return err
	}
	if spec.Process == nil || spec.Process.User.UID == 0 || spec.Annotations["io.kubernetes.cri.container-type"] == "sandbox" {
		return nil
	}

	// The image is a tenant's: no link in it may lead to the node's files.
	root, err := os.OpenRoot(filepath.Join(bundle, "rootfs"))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	entries, err := read(root)
	if err != nil || has(entries, spec.Process.User.UID) {
		return err
	}
	if len(entries) > 0 && !bytes.HasSuffix(entries, []byte("\n")) {
		entries = append(entries, '\n')
	}
	return root.WriteFile(file, append(entries, entry(spec.Process)...), 0o644)
}

// read returns the file's content. It makes the file if the image lacks it.
func read(root *os.Root) ([]byte, error) {
	info, err := root.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		if err := root.Mkdir(filepath.Dir(file), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		return nil, errors.Join(root.WriteFile(file, nil, 0o644), root.Chmod(file, 0o644))
	}
	if err != nil {
		return nil, err
	}

	if !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, fmt.Errorf("the image's /%s is not a plain file of at most %d bytes", file, maxSize)
	}
	return root.ReadFile(file)
}

func has(entries []byte, uid uint32) bool {
	for line := range strings.Lines(string(entries)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] == strconv.FormatUint(uint64(uid), 10) {
			return true
		}
	}
	return false
}

func entry(process *specs.Process) string {
	home := process.Cwd
	for _, variable := range process.Env {
		if value, found := strings.CutPrefix(variable, "HOME="); found {
			home = value
		}
	}
	if strings.ContainsAny(home, ":\n") {
		home = ""
	}
	return fmt.Sprintf("%[1]d:x:%[1]d:%[2]d:%[1]d user:%[3]s:/sbin/nologin\n", process.User.UID, process.User.GID, cmp.Or(home, "/"))
}
