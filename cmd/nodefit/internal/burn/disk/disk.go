// Package disk writes a file of its own in each of some folders, syncs it, and verifies what the
// drive gives back. It never opens a device or a file that exists.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/limits"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/pattern"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/internal/words"
	"nodefit.io/nodefit/probes/host"
)

// Name is the test's name.
const Name = "disk"

// leastToTime is the smallest file whose speed is that of the drive, and not of a single sync.
const leastToTime = 64 * size.MiB

var (
	errInMemory = errors.New("the folder is in memory, and not on a drive")
	errRemote   = errors.New("the folder is on a network or FUSE filesystem, and not on a drive of this machine")
)

// driveErrors are what the block layer returns when a drive or its link fails.
var driveErrors = []error{unix.EIO, unix.ENODATA, unix.EILSEQ, unix.EREMOTEIO, unix.ENOLINK, unix.ETIMEDOUT}

// Setup says what to test.
type Setup struct {
	// Dirs are as this process sees them, and not under the host's root.
	Dirs []string
	// FileSize is the most to write in each.
	FileSize size.Bytes
	Host     *host.Host
	// Inventory tells the drives' bays.
	Inventory nodeapi.PartList
	Limits    limits.Limits
}

// Run tests one folder after another.
func Run(ctx context.Context, setup Setup, duration time.Duration) testreport.Test {
	return newTester(setup).test(ctx, duration)
}

type tester struct {
	Setup
	stat           func(dir string) (filesystem, error)
	create         func(dir string) (storage, error)
	readFromDrives func() (size.Bytes, bool)
	// patience is how long one call may take. The kernel's own timeouts are 30 to 60 seconds.
	patience time.Duration
}

func newTester(setup Setup) *tester {
	return &tester{Setup: setup, stat: statFolder, create: createScratchFile, readFromDrives: readFromDrives, patience: 90 * time.Second}
}

func (t *tester) test(ctx context.Context, duration time.Duration) testreport.Test {
	test := testreport.Test{Name: Name, Status: nodeapi.OK}
	if len(t.Dirs) == 0 {
		test.Status = nodeapi.Absent
	}
	for _, dir := range t.Dirs {
		j := &job{tester: t, dir: dir}
		v, err := j.prepare(ctx)
		if err != nil {
			test.Add(testreport.CouldNotTest.On(dir, "%v", err))
			continue
		}
		if err := j.run(ctx, duration/time.Duration(len(t.Dirs))); err != nil {
			test.Add(j.blame(err, v))
			continue
		}
		if why := j.whyNoSpeed(v); why != "" {
			test.Add(testreport.SpeedNotMeasured.On(dir, "%s", why))
		} else {
			test.Figures = append(test.Figures, j.figure("disk-write", j.writeSpeed, v), j.figure("disk-read", j.readSpeed, v))
		}
		test.Add(testreport.Covered.On(dir, "%s%s, written %s and verified %s", j.length, on(v), words.Count(j.writes, "time"), words.Count(j.reads, "time")))
	}
	return test
}

// prepare finds out what the folder is on, and how large the file may be.
func (j *job) prepare(ctx context.Context) (volume, error) {
	// The block, and as much again in the page cache, with room to spare.
	if j.Limits.Memory < 4*blockSize {
		return volume{}, fmt.Errorf("only %s of memory is free within the cgroup's limit", j.Limits.Memory)
	}
	fs, err := ask(ctx, j, j.stat)
	if err = cmp.Or(err, fs.checkIsDisk()); err != nil {
		return volume{}, err
	}
	v := findVolume(j.Host, fs.device, j.Inventory)
	if v.isInMemory() {
		return v, errInMemory
	}
	j.planned, err = fs.fileSize(j.FileSize)
	return v, err
}

func on(v volume) string {
	if len(v.drives) == 0 {
		return ""
	}
	return " on " + words.Names(v.names(), false)
}

// blame tells a fault of the drive from a reason why it could not be tested.
func (j *job) blame(err error, v volume) testreport.Finding {
	_, isMismatch := errors.AsType[*pattern.Mismatch](err)
	switch {
	case isMismatch:
		return testreport.DataCorrupted.On(j.dir, "the file%s came back changed: %v", on(v), err).About(v.part())
	case slices.ContainsFunc(driveErrors, func(e error) bool { return errors.Is(err, e) }):
		return testreport.ErrorUnderLoad.On(j.dir, "the file%s met an error: %v", on(v), err).About(v.part())
	case errors.Is(err, host.ErrHung) && !j.Limits.SlowedDisks:
		return testreport.ErrorUnderLoad.On(j.dir, "the file%s gave no answer for %v", on(v), j.patience).About(v.part())
	}
	return testreport.CouldNotTest.On(j.dir, "%v", err)
}

func (j *job) whyNoSpeed(v volume) string {
	switch {
	case j.Limits.SlowedDisks:
		return "the cgroup limits the rate of reads or writes"
	case j.Limits.Throttles(1):
		return "the cgroup's quota is less than one CPU"
	case j.length < leastToTime:
		return fmt.Sprintf("a file of less than %s is too small to time", leastToTime)
	case len(v.drives) == 0:
		return "the host does not tell which drive the folder is on, so there is nothing to compare a speed with"
	}
	return ""
}

// figure may only warn, since other writers and a full filesystem slow a sound drive down too.
func (j *job) figure(name string, speed float64, v volume) testreport.Figure {
	return testreport.Figure{
		Name: name, Subject: nodeapi.Clean(j.dir), Part: v.part(), Model: nodeapi.Clean(fmt.Sprintf("%s, file of %s", v.model(), j.planned)),
		Value: math.Round(speed), Unit: "MB/s", WarnOnly: true,
	}
}
