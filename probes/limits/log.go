package limits

import (
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/logmatch"
)

const (
	// A complaint goes on for as long as no more than maxPause lies between its records.
	maxPause = 2 * time.Minute
	// longComplaint is enough to fail a table that cannot be read.
	longComplaint = time.Minute
	// remembered is how long after its last record a complaint still counts.
	remembered = 10 * time.Minute
	// manyServices that cannot fork show that the limit is not their own.
	manyServices = 3
)

var refusalRecords = []struct {
	table string
	logmatch.Pattern
}{
	{conntrack, logmatch.Containing("table full", `(?:nf_conntrack: ){1,2}table full, dropping packet`)},
	{arp, logmatch.Containing("table overflow", `(?:neighbour: )?arp_cache: neighbor table overflow|(?:ipv4: |IPv4: )?Neighbour table overflow`)},
	{ndisc, logmatch.Containing("table overflow", `(?:neighbour: )?ndisc_cache: neighbor table overflow|(?:ipv6: |IPv6: )Neighbour table overflow`)},
	{fileHandles, logmatch.WithPrefix("VFS: file-max", `VFS: file-max limit \d+ reached`)},
	{tcpMemory, logmatch.WithPrefix("TCP: out of", `TCP: out of memory -- consider tuning tcp_mem`)},
	{tcpOrphans, logmatch.WithPrefix("TCP: too many", `TCP: too many (?:of )?orphaned sockets`)},
	{routeCache, logmatch.WithPrefix("Route cache is", `Route cache is full: consider increasing`)},
}

// Containers are scopes, or lie deeper.
var forkRejected = logmatch.WithPrefix("cgroup: fork rejected", `cgroup: fork rejected by pids controller in /(\w+\.slice)/([^/]+\.service)$`)

// A complaint is a run of records that say that one table is full.
type complaint struct {
	first, last time.Duration
	// once says that the kernel logs it only the first time, however long it goes on.
	once bool
}

func (c complaint) goesOn(now time.Duration) bool {
	return c != complaint{} && (c.once || now-c.last <= maxPause)
}

func (c complaint) isLong() bool { return c.once || c.last-c.first >= longComplaint }

// A refusalLog holds the latest complaint about each table.
type refusalLog struct {
	complaints map[string]complaint
	// services holds when each service was last refused a fork. It has at most manyServices.
	services map[string]time.Duration
}

// note takes a record, and reports whether it starts a complaint.
func (l *refusalLog) note(rec host.Record) (started bool) {
	if m := forkRejected.Groups(rec.Text); m != nil && slices.Contains(serviceSlices, m[1]) {
		started = m[1] == allServices && l.noteService(m[2], rec.At)
		if m[2] == docker || slices.Contains(nodeServices(), m[2]) {
			started = l.add(cgroupTableName(m[2]), rec.At, true) || started
		}
		return started
	}
	for _, r := range refusalRecords {
		if r.Matches(rec.Text) {
			return l.add(r.table, rec.At, false)
		}
	}
	return false
}

func (l *refusalLog) noteService(unit string, at time.Duration) (started bool) {
	if l.services == nil {
		l.services = map[string]time.Duration{}
	}
	maps.DeleteFunc(l.services, func(_ string, then time.Duration) bool { return at-then > remembered })
	if _, known := l.services[unit]; known || len(l.services) < manyServices {
		l.services[unit] = at
	}
	return len(l.services) == manyServices && l.add(cgroupTableName(allServices), at, true)
}

func (l *refusalLog) add(table string, at time.Duration, once bool) (started bool) {
	if l.complaints == nil {
		l.complaints = map[string]complaint{}
	}
	c, known := l.complaints[table]
	if started = !known || at-c.last > maxPause; started {
		c = complaint{first: at, once: once}
	}
	c.last = at
	l.complaints[table] = c
	return started
}

// recent returns the complaints that still count, by table.
func (l *refusalLog) recent(now time.Duration) map[string]complaint {
	maps.DeleteFunc(l.complaints, func(_ string, c complaint) bool { return now-c.last > remembered })
	return maps.Clone(l.complaints)
}
