package embedded

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	engineProgram  = "slipway-engine"
	shimProgram    = "slipway-shim"
	builderProgram = "slipway-builder"
	// systemPath is searched too, since sudo and plain users often lack the sbin folders.
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// programs are the host's paths of what the cluster runs.
type programs struct {
	self, engine, shim string
	// builder is empty if it is missing, which fails only builds.
	builder string
	// path is the children's PATH. It holds runc and nft.
	path string
}

// inNode returns the programs that the node has, by their names there.
func (p programs) inNode() map[string]string {
	files := map[string]string{
		filepath.Base(p.self): p.self,
		engineProgram:         p.engine,
		shimProgram:           p.shim,
		// A restarted containerd finds its running containers only through this name.
		"containerd-shim-runc-v2": p.shim,
	}
	if p.builder != "" {
		files[builderProgram] = p.builder
	}
	return files
}

// preflight finds what would stop a start, before anything is made.
func preflight(o Options) (programs, error) {
	if err := checksError(Doctor(o)); err != nil {
		return programs{}, err
	}
	return findPrograms(!o.NoNode)
}

func findPrograms(withNode bool) (programs, error) {
	self, err := os.Executable()
	if err != nil {
		return programs{}, err
	}
	found := programs{self: self, path: childrensPath()}
	if found.engine, err = sibling(self, engineProgram); err != nil || !withNode {
		return found, err
	}

	found.builder, _ = sibling(self, builderProgram)
	found.shim, err = sibling(self, shimProgram)
	return found, err
}

func sibling(self, name string) (string, error) {
	path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name))
	if err != nil {
		return "", fmt.Errorf("a program is missing: %s belongs beside %s; build all the programs with `make build` or `go install ./cmd/...`", name, self)
	}
	return path, nil
}

func childrensPath() string { return os.Getenv("PATH") + ":" + systemPath }

func inPath(path, name string) bool {
	for _, dir := range filepath.SplitList(path) {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return true
		}
	}
	return false
}
