package infiniband

import (
	"cmp"
	"path"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/source"
)

// efaCounters are the files under an EFA port's hw_counters/ that count lost traffic. Retransmitted
// packets are left out, since they are how its protocol meets congestion. So are failed work
// requests, which programs cause.
var efaCounters = []string{"rx_drops", "retrans_timeout_events", "unresponsive_remote_events", "impaired_remote_conn_events"}

// efaReadInterval spaces out the reads, since each can send five commands to the device.
const efaReadInterval = time.Minute

// isEFA reports whether a device is one of AWS's Elastic Fabric Adapters. udev may have renamed it.
func isEFA(h *host.Host, name string) bool {
	dir := path.Join(classDir, name)
	if driver, err := h.Readlink(path.Join(dir, "device/driver")); err == nil {
		return path.Base(driver) == "efa"
	}
	return strings.HasPrefix(name, "efa_") || h.Exists(path.Join(dir, "ports/1/hw_counters/unresponsive_remote_events"))
}

// efaCounts is what one EFA has counted. Its one port always reads as active, so that says nothing.
type efaCounts struct {
	readAt time.Duration
	// lostCommands is how many commands the device has left unanswered since its driver started.
	lostCommands uint64
	byFile       map[string]uint64
	err          error
}

// An efaReader keeps the latest counts, by adapter id.
type efaReader struct{ latest map[string]efaCounts }

// read reads the counters that are due. It reads more often if the window to judge them in is short.
func (r *efaReader) read(h *host.Host, adapters []adapter, window time.Duration) map[string]efaCounts {
	before, now := r.latest, h.Uptime()
	r.latest = map[string]efaCounts{}
	for _, a := range adapters {
		if !a.efa {
			continue
		}
		counts, ok := before[a.id]
		if !ok || counts.err != nil || now-counts.readAt >= min(efaReadInterval, window/10) {
			counts = readEFA(h, path.Join(classDir, a.name))
			counts.readAt = now
		}
		r.latest[a.id] = counts
	}
	return r.latest
}

func readEFA(h *host.Host, dir string) efaCounts {
	counts := efaCounts{byFile: map[string]uint64{}}
	lost, err := h.Uint(path.Join(dir, "hw_counters/no_completion_cmds"))
	counts.lostCommands, counts.err = lost, source.Broken(err)
	for _, file := range efaCounters {
		n, err := h.Uint(path.Join(dir, "ports/1/hw_counters", file))
		if err == nil {
			counts.byFile[file] = n
		}
		counts.err = cmp.Or(counts.err, source.Broken(err))
	}
	return counts
}

// judgeEFA judges one adapter's counts. failed says that the kernel log has already given it a finding.
func (r *resultBuilder) judgeEFA(a adapter, counts efaCounts, failed bool) {
	// An error would make the probe unknown, and so could close a gate under the first ruleset.
	if counts.err != nil {
		r.Unread(a.name+"/hw_counters", counts.err)
	}
	if counts.lostCommands > 0 && !failed {
		r.Add(efaCommandLost.On(a.id, "the adapter %s has left a command unanswered", a.name))
	}
	port := a.name + "/1"
	for _, file := range efaCounters {
		n, ok := counts.byFile[file]
		if !ok {
			continue
		}
		r.Measure(errorsMetric, float64(n), a.name, "1", file)
		finding := efaErrors.On(port, "%s is losing traffic: %s keeps rising", port, file)
		r.Count(probes.Counter{Finding: finding.Over(r.config.EFAErrors), Key: a.id + "/1/" + file, Value: n})
	}
}
