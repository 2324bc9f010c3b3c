// Package samples holds what a new cluster offers in the project openshift.
package samples

import "embed"

// Manifests are made once, and are then the administrator's to change.
//
//go:embed manifests
var Manifests embed.FS
