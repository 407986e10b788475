package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/failed"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const (
	meminfoPath  = "/proc/meminfo"
	zoneinfoPath = "/proc/zoneinfo"

	mib = 1 << 20
	gib = 1 << 30

	usualPageSize = 4096

	// The share of the installed memory that the firmware may keep, and that
	// it and the kernel may keep together.
	firmwareShare = 0.02
	kernelShare   = 0.05

	// The most that can be missing from the modules that SMBIOS lists, and still be taken for memory
	// that the firmware keeps: less than both of these, and less than any one module.
	reservedShare = 1.0 / 8
	reservedBytes = 16 * gib

	// Lost memory is reported only if it reaches both of these limits. One DIMM out of 48 does.
	lostShare = 0.02
	lostBytes = 512 * mib
)

// peakMiB is the most memory that the node has had.
var peakMiB = probes.Memory[uint64]{Key: "mib", Lifetime: probes.UntilAcknowledged}

// readMeminfo returns the lines of /proc/meminfo that the probe uses, in bytes.
func readMeminfo(h *host.Host) (map[string]uint64, error) {
	text, err := h.Text(meminfoPath)
	if err != nil {
		return nil, err
	}
	info := map[string]uint64{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		if key != "MemTotal" && key != "SwapTotal" && key != "HardwareCorrupted" {
			continue
		}
		if kib, err := strconv.ParseUint(strings.Trim(value, " \tkB\n"), 10, 50); err == nil {
			info[key] = kib << 10
		}
	}
	if info["MemTotal"] == 0 {
		return nil, fmt.Errorf("%s has no MemTotal", meminfoPath)
	}
	return info, nil
}

// A size is an amount of memory that is a little less than what is installed.
type size struct {
	bytes float64
	// slack is the most by which the installed memory may exceed bytes, as a share of bytes.
	slack float64
	// modules are the sizes that SMBIOS lists, if it can be read.
	modules []uint64
}

// A sizeReader reads /proc/zoneinfo only when MemTotal changes, because that file is large on a
// node with many CPUs.
type sizeReader struct {
	memTotal uint64
	size     size
}

// measure finds the memory that the firmware gave the kernel. MemTotal is less
// by the kernel's own tables, a crash kernel and a balloon, all of which vary.
func (s *sizeReader) measure(h *host.Host, memTotal uint64) (size, error) {
	if memTotal == s.memTotal {
		return s.size, nil
	}
	present, err := presentBytes(h)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return size{}, err
	}
	modules, err := smbios.MemoryModules(h)
	if failed.Read(err) != nil {
		return size{}, err
	}
	s.size = size{bytes: float64(present), slack: firmwareShare, modules: modules}
	if present == 0 {
		s.size.bytes, s.size.slack = float64(memTotal), kernelShare
	}
	s.memTotal = memTotal
	return s.size, nil
}

// presentBytes leaves out the memory of GPUs and CXL devices, which comes and
// goes with their drivers as movable memory on a node without CPUs.
func presentBytes(h *host.Host) (uint64, error) {
	pageSize, err := host.Ask(h, "memory/pagesize", func() (uint32, error) { return uint32(os.Getpagesize()), nil })
	if errors.Is(err, host.ErrNotRecorded) {
		pageSize = usualPageSize
	} else if err != nil {
		return 0, err
	}
	var pages uint64
	var onDevice bool
	var nodeErr error
	err = h.Scan(zoneinfoPath, func(line string) bool {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case key == "Node": // "Node 1, zone  Movable"
			node, zone, _ := strings.Cut(value, ",")
			onDevice = false
			if strings.HasSuffix(zone, "Movable") {
				onDevice, nodeErr = lacksCPUs(h, node)
			}
		case key == "present" && !onDevice:
			n, _ := strconv.ParseUint(strings.TrimSpace(value), 10, 48)
			pages += n
		}
		return nodeErr == nil
	})
	return pages * uint64(pageSize), cmp.Or(err, nodeErr)
}

func lacksCPUs(h *host.Host, node string) (bool, error) {
	cpus, err := h.Text("/sys/devices/system/node/node" + node + "/cpulist")
	return err == nil && cpus == "", failed.Read(err)
}

// gib returns the installed size.
func (s size) gib() int { return max(s.roundedGiB(), s.listedGiB()) }

// listedGiB is the total of the modules, or zero if too much of it is missing. Firmware still
// lists a module that it has switched off, so the total alone would hide that fault.
func (s size) listedGiB() int {
	if len(s.modules) == 0 {
		return 0
	}
	var total float64
	for _, module := range s.modules {
		total += float64(module)
	}
	if total-s.bytes >= min(total*reservedShare, reservedBytes, float64(slices.Min(s.modules))) {
		return 0
	}
	return int(math.Ceil(total / gib))
}

// roundedGiB estimates the installed size: the roundest number within the slack.
func (s size) roundedGiB() int {
	exact := s.bytes / gib
	best := math.Ceil(exact)
	// Hypervisors reserve almost nothing, and virtual machines come in odd sizes such as 85 GiB.
	if s.slack == firmwareShare && (best-exact)*gib < 16*mib {
		return int(best)
	}
	for step := 2.0; step <= exact*(1+s.slack); step *= 2 {
		if rounder := math.Ceil(exact/step) * step; rounder <= exact*(1+s.slack) {
			best = rounder
		}
	}
	return int(best)
}

func (s size) judge(res *probes.Result, expectGiB int, earlierPeakMiB uint64) {
	peak := s
	peak.bytes = max(s.bytes, float64(earlierPeakMiB)*mib)
	peakMiB.Store(res, uint64(peak.bytes/mib))
	if peak.bytes-s.bytes >= max(peak.bytes*lostShare, lostBytes) {
		s.modules = nil // the node once had what is missing, so the firmware does not just keep it
		res.Add(memoryLost.On(wholeMemory, "%d GiB of memory, where there was %d GiB", s.gib(), peak.gib()))
	}

	res.DeclareInt("memory.gib", s.gib())
	res.Measure(installedBytes, math.Round(s.bytes))
	if s.gib() < expectGiB && s.bytes*(1+s.slack) < float64(expectGiB)*gib {
		res.Add(memoryBelowExpected.On(wholeMemory, "%d GiB of memory, where %d GiB is expected", s.gib(), expectGiB))
	}
}
