package cpu

import (
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cpulist"
	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/source"
)

// throttleTime grows when a spell of throttling ends. Only Intel CPUs have it, since Linux 5.5.
const throttleTime = "thermal_throttle/package_throttle_total_time_ms"

func tooHot() probes.Finding {
	return thermalThrottling.On("cpus", "the CPUs are too hot, and are throttled")
}

// packages holds one CPU of each package, so that a check need not read hundreds.
type packages struct {
	online cpulist.List
	cpus   map[string]int
}

func (p *packages) update(h *host.Host, online cpulist.List) {
	if slices.Equal(p.online, online) {
		return
	}
	p.online, p.cpus = online, map[string]int{}
	if len(online) == 0 || h.Missing(cpuFile(online[0], throttleTime)) {
		return
	}
	for _, cpu := range slices.Backward(online) {
		id, err := h.Text(cpuFile(cpu, "topology/physical_package_id"))
		if err != nil {
			id = "0"
		}
		p.cpus[id] = cpu
	}
}

func (p *probe) countThrottling(res *probes.Result, online cpulist.List) error {
	p.packages.update(p.host, online)
	enough := probes.Rate{Count: uint64(p.config.Throttling.Seconds()), Window: p.config.ThrottlingWindow}
	for _, id := range slices.Sorted(maps.Keys(p.packages.cpus)) {
		ms, err := p.host.Uint(cpuFile(p.packages.cpus[id], throttleTime))
		if err != nil {
			return source.Broken(err)
		}
		res.Measure(throttledMetric, float64(ms)/1000, id)
		res.Count(probes.Counter{Finding: tooHot().Over(enough), Key: id, Value: ms / 1000, Age: p.host.Uptime()})
	}
	return nil
}

const (
	// A spell counts as sustained after longSpell. It is forgotten after oldSpell, in
	// case the record of its end was lost.
	longSpell = time.Minute
	oldSpell  = 6 * time.Hour
	// Before Linux 5.5 the kernel logs one spell in five minutes however many there are. So short
	// spells count if manySpells of them, a minute or more apart, fall within spellWindow.
	manySpells  = 3
	spellWindow = 30 * time.Minute
	// maxSensors bounds heatLog.hotSince. A CPU has two.
	maxSensors = 8192
)

var heatRecord = logmatch.Containing(" temperature",
	`(?:mce: |therm_throt: )?(CPU\d+: (?:Core|Package)) temperature(?:(?: is)? (above) threshold, cpu clock|/speed normal)`)

// A heatLog follows the spells of throttling that the kernel has logged.
type heatLog struct {
	// hotSince holds the spells that have not ended.
	hotSince map[string]time.Duration
	// starts are the times of the latest spells.
	starts []time.Duration
	// longEnded is when the latest long spell ended, or zero.
	longEnded time.Duration
}

func (l *heatLog) note(rec host.Record) {
	m := heatRecord.Groups(rec.Text)
	if m == nil {
		return
	}
	sensor, began := m[1], m[2] != ""
	since, wasHot := l.hotSince[sensor]
	if !began {
		if wasHot && rec.At-since >= longSpell && rec.At-since < oldSpell {
			l.longEnded = rec.At
		}
		delete(l.hotSince, sensor)
		return
	}
	if l.hotSince == nil || len(l.hotSince) >= maxSensors {
		l.hotSince = map[string]time.Duration{}
	}
	l.hotSince[sensor] = rec.At
	if n := len(l.starts); n == 0 || rec.At-l.starts[n-1] >= time.Minute {
		l.starts = append(l.starts[max(0, n+1-manySpells):], rec.At)
	}
}

// sustained reports whether the log shows more than a moment of throttling, now or just now.
func (l *heatLog) sustained(now time.Duration) bool {
	for _, since := range l.hotSince {
		if age := now - since; age >= longSpell && age < oldSpell {
			return true
		}
	}
	const justNow = 6 * time.Minute
	if l.longEnded > 0 && now-l.longEnded < justNow {
		return true
	}
	return len(l.starts) == manySpells && l.starts[manySpells-1]-l.starts[0] < spellWindow && now-l.starts[manySpells-1] < justNow
}
