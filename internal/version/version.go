// Package version says which release this program is.
package version

import (
	"runtime/debug"
	"strings"
)

// The linker sets these in builds that make runs.
var version, image string

// String returns the release, or "dev" for a build that is none.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "dev"
}

// Image returns the image that holds this release's operator, init containers and sidecar.
func Image() string {
	if image != "" {
		return image
	}
	return "ghcr.io/shardplane/shardplane:" + strings.ReplaceAll(String(), "+", "-")
}
