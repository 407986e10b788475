package host

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// fallbackPoll stands in for inotify on a host that has run out of instances or watches.
const fallbackPoll = 5 * time.Second

// WatchFiles calls wake whenever one of the named files, or an entry of one of
// the named folders, changes, until ctx ends. They need not exist yet. It also
// calls wake once the watch is in place, so that no change is missed before then.
func (h *Host) WatchFiles(ctx context.Context, wake func(), names ...string) {
	var events <-chan fsnotify.Event
	var overruns <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		events, overruns = watcher.Events, watcher.Errors
	}
	for ctx.Err() == nil {
		var poll <-chan time.Time
		targets, complete := h.updateWatches(watcher, names)
		if !complete {
			poll = time.After(fallbackPoll)
		}
		wake()
		for rewatch := false; !rewatch; {
			select {
			case <-ctx.Done():
				return
			case <-poll:
				rewatch = true
			case <-overruns:
				rewatch = true
			case event := <-events:
				event.Name = filepath.Clean(event.Name)
				rewatch = slices.ContainsFunc(targets, func(target string) bool {
					return target == event.Name || strings.HasPrefix(target, event.Name+"/")
				})
				if !rewatch && slices.Contains(targets, filepath.Dir(event.Name)) {
					wake()
				}
			}
		}
	}
}

// updateWatches watches each named folder, or the nearest folder above it that exists.
// It returns the local paths of the names, and whether every watch could be added.
func (h *Host) updateWatches(watcher *fsnotify.Watcher, names []string) (targets []string, complete bool) {
	if watcher == nil {
		return nil, false
	}
	complete = true
	stale := watcher.WatchList()
	for _, name := range h.withTargets(names) {
		// A folder made between looking and watching raises no event, so look again.
		for watched := ""; ; {
			dir, below := h.nearestFolder(name)
			if dir == watched {
				targets = append(targets, filepath.Join(dir, below))
				stale = slices.DeleteFunc(stale, func(old string) bool { return old == dir })
				break
			}
			if watched = dir; watcher.Add(dir) != nil {
				complete = false
			}
		}
	}
	// Stop watching a parent once the named folder exists. Events from a busy one,
	// such as /run, would cost CPU for ever.
	for _, dir := range stale {
		_ = watcher.Remove(dir) // it may have gone with its folder
	}
	return targets, complete
}

// withTargets returns the names and, for those that are symlinks, what they lead to.
func (h *Host) withTargets(names []string) (all []string) {
	for _, name := range names {
		all = append(all, path.Join("/", name))
		if resolved, err := h.resolve(name, nil); err == nil && !slices.Contains(all, resolved) {
			all = append(all, resolved)
		}
	}
	return all
}

// nearestFolder splits name into the local path of its longest prefix that is a folder, and the rest.
func (h *Host) nearestFolder(name string) (dir, below string) {
	for ; name != "/"; name = path.Dir(name) {
		if info, err := h.stat(name); err == nil && info.IsDir() {
			if dir, err := h.resolve(name, nil); err == nil {
				return filepath.Join(h.root, dir), below
			}
		}
		below = path.Join(path.Base(name), below)
	}
	return h.root, below
}
