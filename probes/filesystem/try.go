package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/trial"
)

// longHang is how long a filesystem whose disks cannot be watched, such as ZFS, is given the benefit of the doubt.
const longHang = 5 * time.Minute

var errCheckTooShort = errors.New("the probe's timeout is shorter than answerWithin")

// An outcome is how one trial went. A capture stores it.
type outcome struct {
	// Late says that there was no answer in time, and Busy that the disk was at work meanwhile.
	Late bool `json:"late,omitempty"`
	Busy bool `json:"busy,omitempty"`
	// Elsewhere says that the agent sees another filesystem at the folder than the host does.
	Elsewhere bool `json:"elsewhere,omitempty"`

	Seconds    float64 `json:"seconds,omitempty"`
	Bytes      uint64  `json:"bytes,omitempty"`
	FreeBytes  uint64  `json:"freeBytes,omitempty"`
	Inodes     uint64  `json:"inodes,omitempty"`
	FreeInodes uint64  `json:"freeInodes,omitempty"`
	// These are as in [trial.Report].
	LookErr  syscall.Errno `json:"lookErrno,omitempty"`
	SyncErr  syscall.Errno `json:"syncErrno,omitempty"`
	WriteErr syscall.Errno `json:"writeErrno,omitempty"`
}

// tried is an outcome, or why there is none.
type tried struct {
	outcome
	err error
}

// A trier runs trials, with at most one child for each mount.
type trier struct {
	host  *host.Host
	limit time.Duration
	lanes map[string]*lane
}

// A lane is what is kept for one mount from check to check.
type lane struct {
	child host.Child
	// progress is the disks' count of finished requests when last read.
	progress string
}

// tryAll tries the targets side by side, so that one that hangs holds up no other.
func (t *trier) tryAll(ctx context.Context, targets []target) []tried {
	if t.lanes == nil {
		t.lanes = map[string]*lane{}
	}
	maps.DeleteFunc(t.lanes, func(point string, l *lane) bool {
		_, stuck := l.child.Stuck()
		return !stuck && !slices.ContainsFunc(targets, func(t target) bool { return t.Point == point })
	})
	all := make([]tried, len(targets))
	inUse := map[string]bool{}
	var running sync.WaitGroup
	for i, target := range targets {
		if inUse[target.Point] { // a folder to write in that has the name of another of the host's mounts
			all[i].Elsewhere = true
			continue
		}
		l := cmp.Or(t.lanes[target.Point], &lane{})
		t.lanes[target.Point], inUse[target.Point] = l, true
		running.Go(func() {
			name := "filesystem/trials/" + url.PathEscape(target.Point)
			all[i].outcome, all[i].err = host.Ask(t.host, name, func() (outcome, error) { return t.try(ctx, l, target) })
		})
	}
	running.Wait()
	return all
}

func (t *trier) try(ctx context.Context, l *lane, target target) (outcome, error) {
	request := trial.Request{Folder: target.writeIn, Remote: target.IsRemote()}
	if target.writeIn != "" {
		// Nodes that share the folder must not share the name. Trials do, so that killed ones leave one empty file at most.
		request.File = filepath.Join(target.writeIn, ".nodefit-trial-"+url.PathEscape(t.host.BootID()))
	}
	if target.folder != "" {
		request.Folder = filepath.Join(t.host.Root(), target.folder)
	}
	start := time.Now()
	if target.Type == "tmpfs" { // memory does not hang
		return answered(target, request.Run(), start), nil
	}
	if _, stuck := l.child.Stuck(); !stuck {
		l.progress = t.progress(target)
	}
	limited, cancel := context.WithTimeout(ctx, t.limit)
	defer cancel()
	exit, err := l.child.Run(limited, host.Command{Path: "/proc/self/exe", Args: []string{"nodefit-trial"}, Env: request.Env(), MaxStdout: trial.Size})
	if errors.Is(err, host.ErrKilled) || errors.Is(err, host.ErrHung) {
		return t.late(l, target, time.Since(start))
	} else if err != nil {
		return outcome{}, fmt.Errorf("cannot start a child process: %w", err)
	}
	report, ok := trial.Parse(exit.Stdout)
	if !ok {
		return outcome{}, fmt.Errorf("the child process gave no report: %s", exit.Status)
	}
	return answered(target, report, start), nil
}

func answered(target target, r trial.Report, start time.Time) outcome {
	// Btrfs and overlays give their folders numbers of their own.
	number := fmt.Sprintf("%d:%d", unix.Major(r.Device), unix.Minor(r.Device))
	if r.LookErr == 0 && number != target.Number && target.Type != "btrfs" && target.Type != "overlay" {
		return outcome{Elsewhere: true}
	}
	return outcome{
		Seconds: time.Since(start).Seconds(),
		Bytes:   r.Bytes, FreeBytes: r.FreeBytes, Inodes: r.Inodes, FreeInodes: r.FreeInodes,
		LookErr: r.LookErr, SyncErr: r.SyncErr, WriteErr: r.WriteErr,
	}
}

func (t *trier) late(l *lane, target target, waited time.Duration) (outcome, error) {
	if age, stuck := l.child.Stuck(); stuck {
		waited = age
	}
	if waited < t.limit {
		return outcome{}, errCheckTooShort
	}
	before := l.progress
	l.progress = t.progress(target)
	if before == "" {
		return outcome{Late: true, Busy: !target.IsRemote() && waited < longHang}, nil
	}
	return outcome{Late: true, Busy: l.progress != before}, nil
}

// progress returns how many writes the filesystem's devices have finished, or "" if that is not known.
// Reads do not count, since they go on while a filesystem is frozen.
func (t *trier) progress(target target) (counts string) {
	const writesField = 4
	for _, device := range blockdev.OfMount(t.host, target.Mount) {
		stat, _ := t.host.Text(path.Join("/sys/class/block", device, "stat"))
		if fields := strings.Fields(stat); len(fields) > writesField {
			counts += fields[writesField] + " "
		}
	}
	return counts
}
