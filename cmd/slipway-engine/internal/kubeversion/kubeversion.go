// Package kubeversion tells Kubernetes its own version, read from the module
// that was linked in. Upstream stamps it with linker flags, which a plain
// `go install` does not pass.
//
// Go initialises packages in the order of their import paths once their imports
// are ready, so this runs before any k8s.io package reads the version.
package kubeversion

import (
	"runtime/debug"
	"strings"
	_ "unsafe" // for go:linkname

	"k8s.io/component-base/version"
)

var (
	//go:linkname gitVersion k8s.io/component-base/version.gitVersion
	gitVersion string
	//go:linkname gitMajor k8s.io/component-base/version.gitMajor
	gitMajor string
	//go:linkname gitMinor k8s.io/component-base/version.gitMinor
	gitMinor string
	//go:linkname gitCommit k8s.io/component-base/version.gitCommit
	gitCommit string
)

func init() {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return
	}
	for _, module := range info.Deps {
		if module.Path != "k8s.io/kubernetes" {
			continue
		}
		parts := strings.Split(strings.TrimPrefix(module.Version, "v"), ".")
		gitVersion, gitMajor, gitMinor, gitCommit = module.Version, parts[0], parts[1], ""
		if err := version.SetDynamicVersion(module.Version); err != nil {
			panic(err)
		}
	}
}
