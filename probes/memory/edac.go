package memory

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const edacDir = "/sys/devices/system/edac/mc"

// errorCounts are corrected and uncorrected errors since the counters were reset.
type errorCounts struct{ corrected, uncorrected uint64 }

// A part is a DIMM, or the nearest thing to one that the driver can tell apart.
type part struct {
	name string
	errorCounts
	// unread says that a file failed to read. Reporting the counts would look
	// like a reset, and the next good read like new errors.
	unread bool
}

// A controller is one EDAC memory controller.
type controller struct {
	name   string
	age    time.Duration // of its counters
	totals errorCounts
	// parts count each error exactly once. The last part is named after the controller, and has the
	// errors that could not be traced to any other part.
	parts []part
	// eccOff is set by the few drivers that load for memory without ECC.
	eccOff bool
}

// reportErrors adds every part's counts to res. It makes room for them first: a large host has
// hundreds, and growing the lists step by step at each check would cost idle CPU.
func reportErrors(res *probes.Result, controllers []controller, dimms dimmMap, rate probes.Rate) {
	counts := 0
	for _, c := range controllers {
		counts += 2 * len(c.parts) // corrected and uncorrected
	}
	res.Counters, res.Readings = slices.Grow(res.Counters, counts), slices.Grow(res.Readings, counts)
	for _, c := range controllers {
		c.report(res, dimms, rate)
	}
}

func (c controller) report(res *probes.Result, dimms dimmMap, rate probes.Rate) {
	for _, p := range c.parts {
		if p.unread {
			continue
		}
		res.Count(probes.Counter{Finding: dimms.place(corrected(p.name, rate)), Key: c.name, Value: p.corrected, Age: c.age})
		res.Count(probes.Counter{Finding: dimms.place(uncorrected(p.name)), Key: c.name, Value: p.uncorrected, Age: c.age})
		res.Measure(correctedTotal, float64(p.corrected), c.name, p.name)
		res.Measure(uncorrectedTotal, float64(p.uncorrected), c.name, p.name)
	}
}

// An edacReader reads a controller's DIMMs only when its totals have moved.
type edacReader struct {
	last map[string]controller
}

// read returns the controllers that have counters, and what it could not read.
func (r *edacReader) read(h *host.Host) ([]controller, error) {
	h, release := h.Near(edacDir)
	defer release()
	names, err := h.Numbered(edacDir, "mc")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var controllers []controller
	var firstErr error
	cache := map[string]controller{}
	for _, name := range names {
		dir := counterFiles{host: h, dir: path.Join(edacDir, name)}
		totals := dir.counts("ce_count", "ue_count")
		// Do not use the cache on a replayed host: a fault drill may edit a DIMM's count without
		// changing the totals.
		trustTotals := dir.found == 2 && !h.Replayed()
		c, seen := r.last[name]
		if !seen || !trustTotals || c.totals != totals {
			c = dir.controller(name, totals)
		}
		if dir.found > 0 {
			c.age = dir.age()
			controllers = append(controllers, c)
		}
		if len(dir.errs) > 0 {
			firstErr = cmp.Or(firstErr, dir.errs[0])
		} else {
			cache[name] = c
		}
	}
	r.last = cache
	return controllers, firstErr
}

// counterFiles reads one controller's folder, in which any file may be missing.
type counterFiles struct {
	host  *host.Host
	dir   string
	found int     // counts read
	errs  []error // other than for a missing file
}

func (f *counterFiles) controller(name string, totals errorCounts) controller {
	c := controller{name: name, totals: totals}
	c.parts, c.eccOff = f.dimms(name)
	if len(c.parts) == 0 { // the older view of the same errors
		c.parts = f.rows(name)
	}
	rest := totals
	for _, p := range c.parts {
		rest = rest.minus(p.errorCounts)
	}
	untraced := f.counts("ce_noinfo_count", "ue_noinfo_count")
	c.parts = addPart(c.parts, part{name, errorCounts{
		corrected:   max(rest.corrected, untraced.corrected),
		uncorrected: max(rest.uncorrected, untraced.uncorrected),
	}, len(f.errs) > 0})
	return c
}

// dimms reads the dimmN or rankN folders. Before Linux 4.11 they have no counts.
func (f *counterFiles) dimms(controller string) (parts []part, eccOff bool) {
	dimms := slices.Concat(f.numbered("dimm"), f.numbered("rank"))
	for _, dimm := range dimms {
		before := f.found
		if p := f.part(dimm+"/dimm", "_label", controller+"/"+dimm); f.found > before || p.unread {
			parts = addPart(parts, p)
		}
	}
	return parts, len(dimms) > 0 && f.text(dimms[0]+"/dimm_edac_mode") == "None"
}

// rows reads the csrowN folders. A row spans channels, each of them one DIMM's rank.
func (f *counterFiles) rows(controller string) (parts []part) {
	for _, row := range f.numbered("csrow") {
		rest := f.counts(row+"/ce_count", row+"/ue_count")
		files, err := f.host.List(path.Join(f.dir, row))
		f.recordErr(err)
		for _, file := range files {
			channel, ok := strings.CutSuffix(row+"/"+file, "_ce_count")
			if !ok {
				continue
			}
			p := f.part(channel, "_dimm_label", controller+"/"+channel)
			parts, rest = addPart(parts, p), rest.minus(p.errorCounts)
		}
		parts = addPart(parts, part{controller + "/" + row, rest, len(f.errs) > 0})
	}
	return parts
}

// part reads the files whose names start with stem.
func (f *counterFiles) part(stem, labelSuffix, unlabelled string) part {
	before := len(f.errs)
	name, counts := cmp.Or(f.text(stem+labelSuffix), unlabelled), f.counts(stem+"_ce_count", stem+"_ue_count")
	return part{name, counts, len(f.errs) > before}
}

// age returns how long the counters have been counting. It is at least a second, because the agent
// ignores the first value of a Counter whose Age is zero.
func (f *counterFiles) age() time.Duration {
	age := f.host.Uptime()
	if seconds, err := f.host.Uint(path.Join(f.dir, "seconds_since_reset")); err == nil && seconds < uint64(age.Seconds()) {
		age = time.Duration(seconds) * time.Second
	}
	return max(age, time.Second)
}

func (f *counterFiles) counts(correctedFile, uncorrectedFile string) errorCounts {
	return errorCounts{f.count(correctedFile), f.count(uncorrectedFile)}
}

func (f *counterFiles) count(file string) uint64 {
	n, err := f.host.Uint(path.Join(f.dir, file))
	f.recordErr(err)
	if err == nil {
		f.found++
	}
	return n
}

func (f *counterFiles) text(file string) string {
	text, err := f.host.Text(path.Join(f.dir, file))
	f.recordErr(err)
	return text
}

func (f *counterFiles) numbered(prefix string) []string {
	names, err := f.host.Numbered(f.dir, prefix)
	f.recordErr(err)
	return names
}

func (f *counterFiles) recordErr(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.errs = append(f.errs, err)
	}
}

// addPart merges parts of one name: the ranks of a DIMM may share its label.
func addPart(parts []part, p part) []part {
	i := slices.IndexFunc(parts, func(other part) bool { return other.name == p.name })
	if i < 0 {
		return append(parts, p)
	}
	parts[i].errorCounts = parts[i].plus(p.errorCounts)
	parts[i].unread = parts[i].unread || p.unread
	return parts
}

// plus stops at the largest count. A sum that wrapped would look like a reset, or like no errors.
func (c errorCounts) plus(d errorCounts) errorCounts {
	room := errorCounts{math.MaxUint64, math.MaxUint64}.minus(c)
	return errorCounts{c.corrected + min(d.corrected, room.corrected), c.uncorrected + min(d.uncorrected, room.uncorrected)}
}

func (c errorCounts) minus(d errorCounts) errorCounts {
	return errorCounts{c.corrected - min(c.corrected, d.corrected), c.uncorrected - min(c.uncorrected, d.uncorrected)}
}
