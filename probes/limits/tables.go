package limits

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/prometheus/procfs"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/procfile"
	"nodefit.io/nodefit/probes/internal/source"
)

// The names of the tables that the log can complain of.
const (
	conntrack   = "conntrack"
	arp         = "arp"
	ndisc       = "ndisc"
	fileHandles = "files"
	tcpMemory   = "tcp-memory"
	tcpOrphans  = "tcp-orphans"
	routeCache  = "route-cache"
)

// reservedPIDs are the lowest numbers, which the kernel does not hand out a second time.
const reservedPIDs = 300

// kernelTables returns the tables in /proc, for one check.
func kernelTables(h *host.Host) []table {
	r := tableReader{h, sync.OnceValues(func() (map[string]netStat, error) { return readNetStats(h) })}
	return []table{
		{name: conntrack, setting: "net.netfilter.nf_conntrack_max", reason: conntrackFull, perNamespace: true, read: r.conntrack},
		{name: arp, setting: "net.ipv4.neigh.default.gc_thresh3", reason: neighboursFull, read: r.neighbours("arp_cache", "ipv4")},
		{name: ndisc, setting: "net.ipv6.neigh.default.gc_thresh3", reason: neighboursFull, read: r.neighbours("ndisc_cache", "ipv6")},
		{name: fileHandles, setting: "fs.file-max", reason: filesExhausted, strict: true, read: r.files},
		{name: "pids", setting: "kernel.pid_max or kernel.threads-max", reason: pidsExhausted, strict: true, read: r.pids},
		{name: tcpMemory, setting: "net.ipv4.tcp_mem", reason: tcpMemoryExhausted, strict: true, read: r.tcpMemory},
		{name: tcpOrphans, setting: "net.ipv4.tcp_max_orphans", read: onlyInTheLog},
		{name: routeCache, setting: "net.ipv6.route.max_size", read: onlyInTheLog},
	}
}

func onlyInTheLog() (usage, error) { return usage{}, fs.ErrNotExist }

type tableReader struct {
	host     *host.Host
	netStats func() (map[string]netStat, error)
}

// A netStat is one file of /proc/net/stat, added up over the CPUs. A capture stores it.
type netStat struct {
	Entries uint64 `json:"entries"`
	// Refusals is nil where the kernel does not count them.
	Refusals *uint64 `json:"refusals,omitempty"`
	// Sweeps counts the times that a neighbour table was swept to make room.
	Sweeps uint64 `json:"sweeps,omitempty"`
}

func readNetStats(h *host.Host) (map[string]netStat, error) {
	return procfile.Parse(h, "net/stat", func(proc procfs.FS) (map[string]netStat, error) {
		files, err := proc.NetStat()
		stats := map[string]netStat{}
		for _, f := range files {
			if len(f.Stats["entries"]) == 0 {
				continue
			}
			stat := netStat{Entries: f.Stats["entries"][0], Sweeps: sum(f.Stats["forced_gc_runs"])}
			if refusals := slices.Concat(f.Stats["table_fulls"], f.Stats["drop"]); len(refusals) > 0 {
				stat.Refusals = new(sum(refusals))
			}
			stats[f.Filename] = stat
		}
		return stats, err
	})
}

func sum(numbers []uint64) (total uint64) {
	for _, n := range numbers {
		total += n
	}
	return total
}

func (s netStat) addRefusals(u usage) usage {
	if s.Refusals != nil {
		u.refusals, u.countsRefusals = *s.Refusals, true
	}
	return u
}

func (r tableReader) conntrack() (u usage, err error) {
	if u.used, err = r.host.Uint("/proc/sys/net/netfilter/nf_conntrack_count"); err != nil {
		return u, err
	}
	if u.limit, err = r.host.Uint("/proc/sys/net/netfilter/nf_conntrack_max"); err != nil {
		return u, err
	}
	stats, err := r.netStats() // some kernels are built without its file
	return stats["nf_conntrack"].addRefusals(u), source.Broken(err)
}

func (r tableReader) neighbours(file, family string) func() (usage, error) {
	return func() (usage, error) {
		stats, err := r.netStats()
		stat, ok := stats[file]
		if !ok {
			return usage{}, cmp.Or(err, fs.ErrNotExist)
		}
		limit, err := r.host.Uint("/proc/sys/net/" + family + "/neigh/default/gc_thresh3")
		// Permanent entries, of which an overlay network has one for each node, do not count
		// toward the limit. The kernel sweeps the table long before those that do count reach it.
		return stat.addRefusals(usage{used: stat.Entries, limit: limit, exempt: stat.Sweeps == 0, padded: stat.Entries > limit+limit/20}), err
	}
}

func (r tableReader) files() (u usage, err error) {
	var free uint64
	err = r.scan("/proc/sys/fs/file-nr", func(text string) (int, error) { return fmt.Sscan(text, &u.used, &free, &u.limit) })
	return u, err
}

func (r tableReader) pids() (u usage, err error) {
	var load float64
	var running int
	err = r.scan("/proc/loadavg", func(text string) (int, error) {
		return fmt.Sscanf(text, "%f %f %f %d/%d", &load, &load, &load, &running, &u.used)
	})
	if err != nil {
		return u, err
	}
	pidMax, err := r.host.Uint("/proc/sys/kernel/pid_max")
	if err != nil {
		return u, err
	}
	u.limit = max(pidMax, reservedPIDs+1) - reservedPIDs
	threadsMax, err := r.host.Uint("/proc/sys/kernel/threads-max")
	if err == nil {
		u.limit = min(u.limit, threadsMax)
	}
	return u, source.Broken(err)
}

func (r tableReader) tcpMemory() (u usage, err error) {
	var low, pressure uint64
	if err := r.scan("/proc/sys/net/ipv4/tcp_mem", func(text string) (int, error) { return fmt.Sscan(text, &low, &pressure, &u.limit) }); err != nil {
		return u, err
	}
	u.used, err = procfile.Parse(r.host, "net/sockstat", func(proc procfs.FS) (pages uint64, err error) {
		stat, err := proc.NetSockstat()
		if err != nil {
			return 0, err
		}
		for _, p := range stat.Protocols {
			if p.Protocol == "TCP" && p.Mem != nil {
				pages = uint64(max(*p.Mem, 0)) // the kernel's sum of per-CPU counts can dip below zero
			}
		}
		return pages, nil
	})
	return u, err
}

// scan reads a one-line file with one of the scanners in package fmt.
func (r tableReader) scan(name string, scanner func(text string) (int, error)) error {
	text, err := r.host.Text(name)
	if err != nil {
		return err
	}
	if _, err := scanner(text); err != nil {
		return fmt.Errorf("%s: %.60q: %w", name, text, err)
	}
	return nil
}
