// Package version says which Slipway this is.
package version

// String returns the number of the release that this source is, or leads to.
func String() string { return "0.2.0" }
