package limits

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/procfile"
)

const (
	inotifySettings = "/proc/sys/fs/inotify/"
	// The kernel does not say how much of inotify is in use, and counting means looking at every
	// open file. So it is done rarely, less so near the limit, and for no more than maxLooked files.
	countEvery     = time.Hour
	countEveryNear = 5 * time.Minute
	maxLooked      = 50_000
	countPatience  = 5 * time.Second
)

// inotifyUse is how much of its allowance root uses, or at least uses. A capture stores it.
type inotifyUse struct {
	Instances uint64 `json:"instances"`
	Watches   uint64 `json:"watches"`
}

// An inotifyTrial is what happened when the probe asked for a watch itself. A capture stores it.
type inotifyTrial struct {
	NoInstance bool `json:"noInstance,omitempty"`
	NoWatch    bool `json:"noWatch,omitempty"`
}

// inotifyTables reads root's two limits. Other users' limits are their own.
type inotifyTables struct {
	counting host.Call[inotifyUse]
	use      inotifyUse
	// due is when to count again.
	due time.Duration
}

func (i *inotifyTables) tables(ctx context.Context, h *host.Host, warnPercent int) []table {
	maxInstances, instancesErr := h.Uint(inotifySettings + "max_user_instances")
	maxWatches, watchesErr := h.Uint(inotifySettings + "max_user_watches")
	if errors.Is(instancesErr, fs.ErrNotExist) && errors.Is(watchesErr, fs.ErrNotExist) {
		return nil
	}
	trial, trialErr := host.Ask(h, "limits/inotify", tryInotify)
	now := h.Uptime()
	counted := now >= i.due
	if counted {
		ctx, cancel := context.WithTimeout(ctx, countPatience)
		defer cancel()
		// The trial is what fails a node, so a count that goes wrong only leaves the use at zero.
		i.use, _ = i.counting.Do(ctx, func() (inotifyUse, error) { return countInotify(h) })
		i.due = now + countEvery
	}
	instances := usage{used: i.use.Instances, limit: maxInstances, tried: trialErr == nil, refused: trial.NoInstance}
	watches := usage{used: i.use.Watches, limit: maxWatches, tried: trialErr == nil, refused: trial.NoWatch}
	if near := float64(warnPercent); counted && (instances.atLeast(near) || watches.atLeast(near)) {
		i.due = now + countEveryNear
	}
	return []table{
		{
			name: "inotify-instances", setting: "fs.inotify.max_user_instances", reason: inotifyExhausted, strict: true,
			read: func() (usage, error) { return instances, instancesErr },
		},
		{
			name: "inotify-watches", setting: "fs.inotify.max_user_watches", reason: inotifyExhausted, strict: true,
			read: func() (usage, error) { return watches, watchesErr },
		},
	}
}

// tryInotify asks for one instance and one watch, and gives them straight back.
func tryInotify() (inotifyTrial, error) {
	if os.Geteuid() != 0 {
		return inotifyTrial{}, unix.EPERM
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if errors.Is(err, unix.EMFILE) {
		// The same error means that this process has too many files open.
		f, err := os.Open(os.DevNull)
		if err != nil {
			return inotifyTrial{}, err
		}
		return inotifyTrial{NoInstance: true}, f.Close()
	} else if err != nil {
		return inotifyTrial{}, err
	}
	defer unix.Close(fd)
	if _, err = unix.InotifyAddWatch(fd, os.DevNull, unix.IN_DELETE_SELF); errors.Is(err, unix.ENOSPC) {
		return inotifyTrial{NoWatch: true}, nil
	}
	return inotifyTrial{}, err
}

func countInotify(h *host.Host) (inotifyUse, error) {
	return procfile.Parse(h, "sys/fs/inotify", func(proc procfs.FS) (use inotifyUse, err error) {
		processes, err := proc.AllProcs()
		left := maxLooked
		for _, p := range processes {
			dir := filepath.Join(h.Root(), "proc", strconv.Itoa(p.PID))
			for _, fd := range openFilesOfRoot(dir, left) {
				left--
				if target, _ := os.Readlink(filepath.Join(dir, "fd", fd)); target == "anon_inode:inotify" {
					use.Instances++
					use.Watches += countWatches(filepath.Join(dir, "fdinfo", fd))
				}
			}
		}
		return use, err
	})
}

// openFilesOfRoot lists at most so many of a process's file descriptors, if it runs as root.
func openFilesOfRoot(dir string, most int) []string {
	var owner unix.Stat_t
	if most <= 0 || unix.Stat(dir, &owner) != nil || owner.Uid != 0 {
		return nil
	}
	folder, err := os.Open(filepath.Join(dir, "fd"))
	if err != nil {
		return nil // it has ended
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(most)
	return names
}

func countWatches(fdinfo string) (watches uint64) {
	f, err := os.Open(fdinfo)
	if err != nil {
		return 0
	}
	defer f.Close()
	for lines := bufio.NewScanner(f); lines.Scan(); {
		if bytes.HasPrefix(lines.Bytes(), []byte("inotify wd:")) {
			watches++
		}
	}
	return watches
}
