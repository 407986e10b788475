// Package procfile runs the parsers of github.com/prometheus/procfs on a live or a replayed host.
package procfile

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/prometheus/procfs"

	"nodefit.io/nodefit/probes/host"
)

// Parse returns what parse makes of the file or folder with the given name under /proc. A capture
// records the result, so T must be a type of ours that [host.Ask] can store. A replayed host with
// no such record is read like a live one, so that one written by hand can hold the plain file.
func Parse[T any](h *host.Host, name string, parse func(procfs.FS) (T, error)) (T, error) {
	var none T
	name = path.Join("/proc", name)
	read := func() (T, error) {
		proc, err := procfs.NewFS(filepath.Join(h.Root(), "proc"))
		if err != nil {
			return none, withPath(name, err)
		}
		value, err := parse(proc)
		return value, withPath(name, err)
	}
	value, err := host.Ask(h, name, read)
	if !errors.Is(err, host.ErrNotRecorded) {
		return value, err
	}
	if _, err := h.Stat(name); err != nil {
		return none, err
	}
	return read()
}

// withPath names the host's path, and not the place where the host is mounted.
func withPath(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "read", Path: name, Err: failed.Err}
	}
	return err
}
