// Package mounts reads the host's mount table, and finds the mounts that hold
// the folders that the node needs.
package mounts

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes/host"
)

// tablePath is the table of the host's first process. The agent's own would be its container's.
const tablePath = "/proc/1/mountinfo"

// errNoMounts is an error because every host has a root filesystem.
var errNoMounts = errors.New(tablePath + " lists no mounts")

// A Mount is one line of the mount table. Its strings share that line's memory:
// to keep one field of many mounts, use [strings.Clone].
type Mount struct {
	// Number is "major:minor". For a filesystem on a block device it is that
	// device's number, except with btrfs.
	Number string
	// Root is the folder or file of the filesystem that is mounted at Point.
	Root, Point string
	// Type is the filesystem's, such as "ext4".
	Type string
	// Source is what was mounted, such as "/dev/sda2" or "server:/export".
	Source string
	// Options belong to this mount alone. SuperOptions belong to the filesystem
	// (its superblock), and are where "ro" appears after an error.
	Options, SuperOptions Options
}

// IsRemote reports whether a server or a FUSE daemon stands behind the filesystem.
func (m Mount) IsRemote() bool {
	return slices.Contains(remoteTypes, m.Type) || strings.HasPrefix(m.Type, "fuse.")
}

var remoteTypes = []string{"nfs", "nfs4", "cifs", "smb3", "ceph", "fuse", "virtiofs", "9p", "lustre", "gpfs", "beegfs", "wekafs"}

// Options is a list with commas between its items, such as "rw,errors=remount-ro".
type Options string

// Has reports whether an item is exactly option: "ro" is not in the example above.
func (o Options) Has(option string) bool {
	for item := range strings.SplitSeq(string(o), ",") {
		if item == option {
			return true
		}
	}
	return false
}

// Scan passes each mount to visit, in the table's order, and skips lines that
// it cannot parse. The table grows to megabytes on a node with many pods, so
// read it rarely. Scan touches none of the mounted filesystems.
func Scan(h *host.Host, visit func(Mount)) error {
	empty := true
	err := h.Scan(tablePath, func(line string) bool {
		if m, ok := parse(line); ok {
			empty = false
			visit(m)
		}
		return true
	})
	if err == nil && empty {
		return errNoMounts
	}
	return err
}

// StillMounted reports whether the table still has each of the mounts, with the same options. It
// reads only as far as the last of them, and the node's own mounts come before those of pods.
func StillMounted(h *host.Host, wanted []Mount) (bool, error) {
	wanted = slices.Clone(wanted)
	err := h.Scan(tablePath, func(line string) bool {
		if m, ok := parse(line); ok {
			wanted = slices.DeleteFunc(wanted, func(w Mount) bool { return w == m })
		}
		return len(wanted) > 0
	})
	return len(wanted) == 0, err
}

// Own returns the mount that holds one of the agent's own folders, whose path has no
// symlink in it. In a container the mount's Point is not the host's, but its Number is.
func Own(h *host.Host, folder string) (holder Mount, err error) {
	err = h.Scan("/proc/self/mountinfo", func(line string) bool {
		if m, ok := parse(line); ok && m.hides(holder, folder) {
			holder = m
		}
		return true
	})
	return holder, err
}

// parse reads "id parent major:minor root point options [tags...] - type source superoptions".
func parse(line string) (Mount, bool) {
	before, after, _ := strings.Cut(line, " - ")
	var left [6]string
	var right [3]string
	if !splitInto(left[:], before) || !splitInto(right[:], after) || !strings.HasPrefix(left[4], "/") {
		return Mount{}, false
	}
	options, _, _ := strings.Cut(left[5], " ")
	return Mount{
		Number:       left[2],
		Root:         unescapeOctal(left[3]),
		Point:        unescapeOctal(left[4]),
		Type:         right[0],
		Source:       unescapeOctal(right[1]),
		Options:      Options(options),
		SuperOptions: Options(right[2]),
	}, true
}

// splitInto splits text at spaces like [strings.SplitN], but allocates nothing.
// It reports whether there were enough fields.
func splitInto(fields []string, text string) (ok bool) {
	last := len(fields) - 1
	for i := range last {
		if fields[i], text, ok = strings.Cut(text, " "); !ok {
			return false
		}
	}
	fields[last] = text
	return true
}

// unescapeOctal undoes the escapes, such as \040, in which the kernel writes white
// space and backslashes.
func unescapeOctal(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	out := make([]byte, 0, len(field))
	for i := 0; i < len(field); i++ {
		if field[i] == '\\' && i+4 <= len(field) {
			if b, err := strconv.ParseUint(field[i+1:i+4], 8, 8); err == nil {
				out = append(out, byte(b))
				i += 3
				continue
			}
		}
		out = append(out, field[i])
	}
	return string(out)
}
