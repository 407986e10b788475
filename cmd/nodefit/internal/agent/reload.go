package agent

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes/host"
)

const (
	// A change counts once two reads this far apart agree. The reason is that a file which is
	// half written, or still empty, is often a valid config.
	settleTime      = 200 * time.Millisecond
	emptySettleTime = 2 * time.Second
	// pollEvery covers what inotify misses, such as a network filesystem.
	pollEvery = time.Minute
)

// A fileContent is what the config file held at one moment.
type fileContent struct {
	data []byte
	err  error
}

func readConfig(path string) fileContent {
	if path == "" {
		return fileContent{}
	}
	data, err := config.Read(path)
	return fileContent{data, err}
}

func (r fileContent) equal(other fileContent) bool {
	return bytes.Equal(r.data, other.data) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// watchConfig sends the file's content each time it changes. It watches the folder and not the
// file, since a ConfigMap changes by swapping a symlink.
func watchConfig(ctx context.Context, path string, last fileContent, changes chan<- fileContent) {
	if path == "" {
		return
	}
	touched := make(chan struct{}, 1)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	if local, err := host.Live("/"); err == nil {
		watcher.Go(func() {
			local.WatchFiles(ctx, func() {
				select {
				case touched <- struct{}{}:
				default:
				}
			}, foldersOf(path)...)
		})
	}
	candidate, delay := last, pollEvery
	for {
		wake := touched
		if delay != pollEvery {
			wake = nil // wait out the settle time, even if files in the folder keep changing
		}
		select {
		case <-wake:
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		now := readConfig(path)
		delay = pollEvery
		switch {
		case now.equal(last):
		case !now.equal(candidate) && len(now.data) == 0:
			delay = emptySettleTime
		case !now.equal(candidate):
			delay = settleTime
		default:
			select {
			case changes <- now:
				last = now
			case <-ctx.Done():
			}
		}
		candidate = now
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
