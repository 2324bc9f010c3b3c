// Package version says which Slipway this is.
package version

import (
	"runtime/debug"
	"strings"
)

// String returns the module's version, which Go takes from the tag or commit that was built.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "0.0.0-dev"
}
