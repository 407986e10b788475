// Package source tells a source that the host does not offer from one that is broken.
//
// A probe judges without the first kind, since many healthy hosts lack it. The
// second kind may hide a fault, so it makes the probe unknown.
package source

import (
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
)

// notOffered are the ways in which kernels and drivers say that they have no such
// file or value, that the device has just gone, or that the agent lacks a privilege.
var notOffered = []error{
	fs.ErrNotExist, fs.ErrPermission, errors.ErrUnsupported, host.ErrNotRecorded,
	unix.EINVAL, unix.ENOTTY, unix.ENODEV, unix.ENXIO,
}

// Broken returns err, or nil if err only says that the host does not offer the source.
func Broken(err error) error {
	if err == nil || slices.ContainsFunc(notOffered, func(target error) bool { return errors.Is(err, target) }) {
		return nil
	}
	return err
}
