package burn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/disk"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
)

const (
	minDuration = time.Second
	maxDuration = 7 * 24 * time.Hour
	minSize     = 4 * size.MiB
	maxDiskDirs = 32
)

// Options are the command's flags.
type Options struct {
	// Duration is shared among the tests.
	Duration time.Duration
	// Tests are those asked for by name. With none, all run that have something to test.
	Tests    []string
	DiskDirs []string
	// MemorySize is zero for half of what is free. DiskSize is for each folder.
	MemorySize, DiskSize size.Bytes
	// GPUStrict lets the GPU test fail. It has never run on a real GPU, so it only warns otherwise.
	GPUStrict bool
}

// DefaultOptions returns what applies without flags.
func DefaultOptions() Options { return Options{Duration: time.Minute, DiskSize: size.GiB} }

// Validate words a mistake in terms of the flags.
func (o Options) Validate() error {
	for _, name := range o.Tests {
		if !slices.Contains(Names(), name) {
			return fmt.Errorf("--test %q: the tests are %s", name, strings.Join(Names(), ", "))
		}
	}
	switch wantsDisk := slices.Contains(o.Tests, disk.Name); {
	case o.Duration < minDuration || o.Duration > maxDuration:
		return fmt.Errorf("--duration %v: use from %v to %.0fh", o.Duration, minDuration, maxDuration.Hours())
	case wantsDisk && len(o.DiskDirs) == 0:
		return errors.New("--test disk needs --disk-dir, a folder on the drive to test")
	case !wantsDisk && len(o.Tests) > 0 && len(o.DiskDirs) > 0:
		return errors.New("--disk-dir is given, but --test leaves out disk")
	case slices.Contains(o.DiskDirs, ""):
		return errors.New("--disk-dir is empty")
	case len(o.DiskDirs) > maxDiskDirs:
		return fmt.Errorf("--disk-dir is given %d times, and the most is %d", len(o.DiskDirs), maxDiskDirs)
	case len(slices.Compact(slices.Sorted(slices.Values(o.DiskDirs)))) < len(o.DiskDirs):
		return errors.New("--disk-dir names a folder twice")
	case o.MemorySize != 0 && o.MemorySize < minSize:
		return fmt.Errorf("--memory-size %v: use %v or more", o.MemorySize, minSize)
	case o.DiskSize < minSize:
		return fmt.Errorf("--disk-size %v: use %v or more", o.DiskSize, minSize)
	}
	return nil
}

func (o Options) choose(all []test) []test {
	return slices.DeleteFunc(slices.Clone(all), func(t test) bool {
		if len(o.Tests) > 0 {
			return !slices.Contains(o.Tests, t.name)
		}
		return t.name == disk.Name && len(o.DiskDirs) == 0
	})
}
