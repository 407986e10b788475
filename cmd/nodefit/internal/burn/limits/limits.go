// Package limits reads what this process's cgroups allow it, under cgroup v1 and v2.
package limits

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/bounded"
)

// Limits are the tightest of those of the process's cgroup and of its ancestors.
type Limits struct {
	// CPUs is the quota, in CPUs that may be busy all the time. It is infinite if there is none.
	CPUs float64
	// Memory is how much more may be used.
	Memory size.Bytes
	// SlowedDisks is set if reads or writes of some drive have a rate limit.
	SlowedDisks bool
}

// None returns the limits of a process that has none.
func None() Limits { return Limits{CPUs: math.Inf(1), Memory: math.MaxInt64} }

// Throttles reports whether the quota is too small to keep so many CPUs busy.
func (l Limits) Throttles(cpus int) bool { return l.CPUs < float64(cpus) }

// AtOnce is how many of some CPUs to use at a time. More than the quota would only make the
// kernel stop the whole process for long spells, in which it could not answer a signal.
func (l Limits) AtOnce(cpus int) int { return int(max(1, min(float64(cpus), l.CPUs))) }

// Read returns the limits as they are now. hostRoot is where the host is mounted, which may
// show ancestors that a container's own view hides.
func Read(hostRoot string) (Limits, error) { return read("/", hostRoot) }

func read(ownRoot, hostRoot string) (Limits, error) {
	groups, err := findGroups(ownRoot, hostRoot)
	if err != nil {
		return Limits{}, fmt.Errorf("cannot find this process's cgroups: %w", err)
	}
	l := None()
	for _, g := range groups {
		l.CPUs = min(l.CPUs, g.quota())
		l.Memory = min(l.Memory, g.memoryLeft())
		l.SlowedDisks = l.SlowedDisks || g.slowsDisks()
	}
	return l, nil
}

// A group is a cgroup's folder. It has the files of v1 or of v2, and only for some controllers.
type group string

const maxFile = 16 << 20

// text is empty if there is no such file.
func (g group) text(name string) string {
	data, _ := bounded.ReadFile(filepath.Join(string(g), name), maxFile)
	return strings.TrimSpace(string(data))
}

// number returns false for "max" and "-1", which mean that there is no limit.
func number(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0
}

func (g group) quota() float64 {
	quotaText, periodText, isV2 := strings.Cut(g.text("cpu.max"), " ")
	if !isV2 {
		quotaText, periodText = g.text("cpu.cfs_quota_us"), g.text("cpu.cfs_period_us")
	}
	quota, limited := number(quotaText)
	if period, _ := number(periodText); limited && period > 0 {
		return float64(quota) / float64(period)
	}
	return None().CPUs
}

func (g group) memoryLeft() size.Bytes {
	usedV2 := g.memoryUsed("memory.current", "inactive_file")
	usedV1 := g.memoryUsed("memory.usage_in_bytes", "total_inactive_file")
	return min(
		left(g.text("memory.max"), usedV2),
		left(g.text("memory.high"), usedV2),
		left(g.text("memory.limit_in_bytes"), usedV1),
		left(g.memoryStat("hierarchical_memory_limit"), usedV1), // also of ancestors that cannot be seen
	)
}

func left(limitText string, used int64) size.Bytes {
	if limit, limited := number(limitText); limited {
		return size.Bytes(max(0, limit-used))
	}
	return None().Memory
}

// memoryUsed leaves out idle page cache, as the kubelet does: the kernel drops it to make room.
func (g group) memoryUsed(usageFile, idleCacheKey string) int64 {
	usage, _ := number(g.text(usageFile))
	idleCache, _ := number(g.memoryStat(idleCacheKey))
	return max(0, usage-idleCache)
}

func (g group) memoryStat(key string) string {
	_, rest, _ := strings.Cut("\n"+g.text("memory.stat"), "\n"+key+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (g group) slowsDisks() bool {
	rules := g.text("io.max")
	for _, rate := range []string{"read_bps", "write_bps", "read_iops", "write_iops"} {
		rules += g.text("blkio.throttle." + rate + "_device")
	}
	return rules != ""
}
