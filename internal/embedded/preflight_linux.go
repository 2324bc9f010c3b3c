package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	engineProgram = "slipway-engine"
	shimProgram   = "slipway-shim"
	// systemPath is searched too, since sudo and plain users often lack the sbin folders.
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// programs are the host's paths of what the cluster runs.
type programs struct {
	self, engine, shim string
	// path is the children's PATH. It holds runc and nft.
	path string
}

// preflight finds what would stop a start, before anything is made.
func preflight(o Options) (programs, error) {
	if !o.NoNode && os.Geteuid() != 0 {
		return programs{}, fmt.Errorf("%w; run it through sudo, or pass --no-node for the APIs alone", ErrNeedsRoot)
	}
	if _, err := o.Dir.Marker(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return programs{}, err
	}
	if err := o.Dir.CheckSpace(); err != nil {
		return programs{}, err
	}
	return findPrograms(!o.NoNode)
}

func findPrograms(withNode bool) (programs, error) {
	self, err := os.Executable()
	if err != nil {
		return programs{}, err
	}
	found := programs{self: self, path: os.Getenv("PATH") + ":" + systemPath}
	if found.engine, err = sibling(self, engineProgram); err != nil || !withNode {
		return found, err
	}
	if found.shim, err = sibling(self, shimProgram); err != nil {
		return found, err
	}
	var missing, packages []string
	for _, tool := range [][2]string{{"runc", "runc"}, {"nft", "nftables"}, {"mount", "mount"}} {
		if !inPath(found.path, tool[0]) {
			missing, packages = append(missing, tool[0]), append(packages, tool[1])
		}
	}
	if len(missing) > 0 {
		return found, fmt.Errorf("%w: %s; on Debian and Ubuntu run `sudo apt-get install %s`, and elsewhere install the same packages",
			ErrMissingProgram, strings.Join(missing, ", "), strings.Join(packages, " "))
	}
	return found, nil
}

func sibling(self, name string) (string, error) {
	path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name))
	if err != nil {
		return "", fmt.Errorf("%w: %s belongs beside %s; build all three programs with `make build` or `go install ./cmd/...`", ErrMissingProgram, name, self)
	}
	return path, nil
}

func inPath(path, name string) bool {
	for _, dir := range filepath.SplitList(path) {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return true
		}
	}
	return false
}
