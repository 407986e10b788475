// Package version names this build.
package version

import "runtime/debug"

// stamped is set by the linker in a release.
var stamped string

// image is set by the linker in a release, as REPOSITORY:TAG.
var image string

// Image is the container image of this release, or "" if the build names none.
func Image() string { return image }

// String is the release, or what the Go toolchain knows of the source.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return fromBuildInfo(info)
	}
	return "devel"
}
