package agent

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes/host"
)

const (
	// A change counts once two reads this far apart agree, so that a file which is being
	// written is neither applied nor reported.
	settleTime      = 200 * time.Millisecond
	emptySettleTime = 2 * time.Second
	// pollEvery covers what inotify misses, such as a network filesystem.
	pollEvery = time.Minute
	// readLimit is how long a read may take before the folder counts as hung. The first
	// verdicts wait for the first read, which therefore gets less.
	readLimit      = 10 * time.Second
	firstReadLimit = 2 * time.Second
)

// A fileContent is what the config file held at one moment.
type fileContent struct {
	data []byte
	err  error
}

func (r fileContent) equal(other fileContent) bool {
	return bytes.Equal(r.data, other.data) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// A configWatcher follows the config file, whose folder may hang at any moment.
type configWatcher struct {
	path string
	call host.Call[[]byte]
	// touched receives a value when the file may have changed.
	touched latest[struct{}]
}

// watchConfig gives out the file's content, at once and then each time it changes.
func watchConfig(ctx context.Context, path string, contents latest[fileContent]) {
	if path == "" {
		contents.put(fileContent{})
		return
	}
	w := &configWatcher{path: path, touched: newLatest[struct{}]()}
	// Nothing waits for this goroutine: it ends with ctx, unless it hangs in the folder.
	go w.watchFolders(ctx)
	for last := w.read(ctx, firstReadLimit); ctx.Err() == nil; last = w.awaitChange(ctx, last) {
		contents.put(last)
	}
}

// watchFolders watches folders and not the file, since a ConfigMap changes by swapping a symlink.
func (w *configWatcher) watchFolders(ctx context.Context) {
	if local, err := host.Live("/"); err == nil {
		local.WatchFiles(ctx, w.touch, foldersOf(w.path)...)
	}
}

func (w *configWatcher) touch() { w.touched.put(struct{}{}) }

// read returns the file's content, or an error if that takes too long. The read then goes on,
// and no other is started until it has ended.
func (w *configWatcher) read(ctx context.Context, limit time.Duration) fileContent {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	w.call.Collect() // a late answer is out of date
	w.call.Start(func() ([]byte, error) { return config.Read(w.path) }, nil)
	if w.call.Wait(ctx) != nil {
		return fileContent{err: fmt.Errorf("read %s: %w", w.path, host.ErrHung)}
	}
	answer, _ := w.call.Collect()
	return fileContent{answer.Value, answer.Err}
}

// awaitChange returns the next content that differs from last and has settled, unless ctx ends.
func (w *configWatcher) awaitChange(ctx context.Context, last fileContent) fileContent {
	for ctx.Err() == nil {
		w.awaitTouch(ctx)
		for candidate := w.read(ctx, readLimit); !candidate.equal(last) && ctx.Err() == nil; {
			delay := settleTime
			if len(candidate.data) == 0 {
				delay = emptySettleTime
			}
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
			again := w.read(ctx, readLimit)
			if again.equal(candidate) {
				return again
			}
			candidate = again
		}
	}
	return last
}

// awaitTouch returns when it is worth reading the file again.
func (w *configWatcher) awaitTouch(ctx context.Context) {
	if !w.call.Idle() {
		_ = w.call.Wait(ctx) // the end of the read that hangs is the sign that the folder is back
		return
	}
	select {
	case <-w.touched:
	case <-time.After(pollEvery):
	case <-ctx.Done():
	}
}

// foldersOf returns the folder of a path, and that of the file which it leads to.
func foldersOf(path string) []string {
	path, _ = filepath.Abs(path)
	folders := []string{filepath.Dir(path)}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		folders = append(folders, filepath.Dir(target))
	}
	return folders
}
