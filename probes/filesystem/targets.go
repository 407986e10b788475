package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/mounts"
	"nodefit.io/nodefit/probes/internal/storage"
)

// maxTroubled bounds the children that a dead server with many mounts can cause.
const maxTroubled = 8

// A target is one filesystem to judge.
type target struct {
	mounts.Mount
	// holds names the needed folders on it. It is empty for one that is judged only because the log complains of it.
	holds []string
	// written says that the node cannot run if it takes no writes.
	written bool
	// roomNeeded says that the node cannot run if it is full.
	roomNeeded bool
	// folder is where to try it, as the host sees it. It is empty if only writeIn is known.
	folder string
	// writeIn is where a file may be written, as the agent sees it.
	writeIn string
}

func (t target) needed() bool { return len(t.holds) > 0 }

// String is for a message.
func (t target) String() string {
	if !t.needed() {
		return fmt.Sprintf("the %s filesystem from %s", t.Type, t.Source)
	}
	return fmt.Sprintf("the %s filesystem on %s, which holds %s,", t.Type, t.Source, strings.Join(t.holds, ", "))
}

func (t target) isFailedBy(f probes.Finding) bool {
	return f.Reason.Severity == probes.Fail && (f.Subject == t.Point || f.Reason == poolSuspended && f.Subject == t.pool())
}

// pool returns the ZFS pool that the filesystem is in, if any.
func (t target) pool() string {
	if t.Type != "zfs" {
		return ""
	}
	pool, _, _ := strings.Cut(t.Source, "/")
	return pool
}

// isImage reports whether the filesystem is of a kind that is never written to.
func (t target) isImage() bool {
	return slices.Contains([]string{"squashfs", "erofs", "iso9660", "cramfs"}, t.Type)
}

// neededTargets groups the needed folders by filesystem. The last of them, so many, are the user's.
func neededTargets(table *storage.Table, usersPaths int) (targets []target) {
	folders := slices.Insert(slices.Clone(table.Folders), max(len(table.Folders)-usersPaths, 0), snapshotterFolders(table)...)
	for i, f := range folders {
		// A folder that cannot be looked up may be behind a dead mount. One that is simply
		// absent, such as another runtime's, would fall on the root filesystem.
		if f.Mount.Point == "" || !f.Exists && i > mounts.KubeletFolder && f.Mount.Point == "/" {
			continue
		}
		// One filesystem can be mounted twice, once for reading only.
		at := slices.IndexFunc(targets, func(t target) bool { return t.Number == f.Mount.Number && t.Options == f.Mount.Options })
		if at < 0 {
			at, targets = len(targets), append(targets, target{Mount: f.Mount, folder: f.Mount.Point})
			if f.Exists {
				targets[at].folder = f.Resolved
			}
		}
		t := &targets[at]
		if !slices.Contains(t.holds, f.Name) {
			t.holds = append(t.holds, f.Name)
		}
		t.roomNeeded = t.roomNeeded || i > 0
		t.written = t.written || i > 0 && i < len(folders)-usersPaths
	}
	return targets
}

// snapshotterFolders returns the mounts within the runtime's folder that hold its images, as with ZFS.
func snapshotterFolders(table *storage.Table) (folders []mounts.Folder) {
	for _, m := range table.Snapshotters {
		if slices.ContainsFunc(table.Folders, func(f mounts.Folder) bool { return f.Resolved == filepath.Dir(m.Point) }) {
			folders = append(folders, mounts.Folder{Name: m.Point, Resolved: m.Point, Exists: true, Mount: m})
		}
	}
	return folders
}

// withTroubledMounts adds the host's other mounts of servers that the log complains of.
func withTroubledMounts(targets []target, table *storage.Table, trouble troubles) []target {
	most := len(targets) + maxTroubled
	for _, m := range table.HostMounts {
		known := slices.ContainsFunc(targets, func(t target) bool { return t.Number == m.Number })
		if !known && len(targets) < most && len(trouble.serversOf(m)) > 0 {
			targets = append(targets, target{Mount: m, folder: m.Point})
		}
	}
	return targets
}

// A writeFolder is one in which the probe may write. A capture stores it.
type writeFolder struct {
	Path string `json:"path"`
	// Named says that the user asked for it. The other one is the state folder.
	Named bool `json:"named,omitempty"`
	// The rest is from its mount, as the agent sees it.
	Number   string `json:"number,omitempty"`
	Type     string `json:"type,omitempty"`
	Source   string `json:"source,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Err says why the mount is not known.
	Err string `json:"err,omitempty"`
}

// writeFolders finds the mounts of the folders in which the probe may write. The agent's own
// mounts do not change, so once it has found them all it does not look again.
type writeFolders struct {
	stateDir string
	named    []string

	lookup  host.Call[[]writeFolder]
	found   []writeFolder
	settled bool
}

func (w *writeFolders) find(ctx context.Context, h *host.Host) ([]writeFolder, error) {
	if w.settled || w.stateDir == "" && len(w.named) == 0 {
		return w.found, nil
	}
	ctx, cancel := context.WithTimeout(ctx, tablePatience)
	defer cancel()
	found, err := w.lookup.Do(ctx, func() ([]writeFolder, error) {
		return host.Ask(h, "filesystem/write-folders", func() ([]writeFolder, error) { return w.lookUp(h), nil })
	})
	if err != nil && !errors.Is(err, host.ErrNotRecorded) {
		return nil, fmt.Errorf("cannot look up the folders to write in: %w", err)
	}
	w.found, w.settled = found, !slices.ContainsFunc(found, func(f writeFolder) bool { return f.Named && f.Err != "" })
	return found, nil
}

func (w *writeFolders) lookUp(h *host.Host) (found []writeFolder) {
	for i, name := range append(slices.Clone(w.named), w.stateDir) {
		if name == "" {
			continue
		}
		f := writeFolder{Path: name, Named: i < len(w.named)}
		resolved, err := filepath.EvalSymlinks(name)
		if err == nil {
			resolved, err = filepath.Abs(resolved)
		}
		var m mounts.Mount
		if err == nil {
			m, err = mounts.Own(h, resolved)
		}
		if err != nil {
			f.Err = err.Error()
		}
		f.Number, f.Type, f.Source, f.ReadOnly = m.Number, m.Type, m.Source, m.Options.Has("ro")
		found = append(found, f)
	}
	return found
}

// withWriteFolders gives each target a folder to write in, if there is one. A folder that the user
// named makes its filesystem needed. The state folder does not.
func withWriteFolders(res *probes.Result, targets []target, folders []writeFolder) []target {
	for _, f := range folders {
		if f.Err != "" || f.ReadOnly {
			if f.Named {
				res.Unread(f.Path, errors.New(cmp.Or(f.Err, "it is mounted read-only for the agent")))
			}
			continue
		}
		at := slices.IndexFunc(targets, func(t target) bool { return t.Number == f.Number && !t.Options.Has("ro") })
		switch {
		case at >= 0:
			t := &targets[at]
			t.writeIn, t.written, t.roomNeeded = cmp.Or(t.writeIn, f.Path), t.written || f.Named, t.roomNeeded || f.Named
		case f.Named:
			m := mounts.Mount{Number: f.Number, Point: f.Path, Type: f.Type, Source: f.Source}
			targets = append(targets, target{Mount: m, holds: []string{f.Path}, written: true, roomNeeded: true, writeIn: f.Path})
		}
	}
	return targets
}
