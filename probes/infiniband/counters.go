package infiniband

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// An errorCounter is a file under a port's counters/ that counts errors of the link itself.
// Discards and port_xmit_wait are left out: they show congestion.
// So are mlx5's transport counters, which show a program's mistake, a silent peer or congestion.
type errorCounter struct {
	file string
	// ceiling is where the counter stops, rather than wrap.
	ceiling   uint64
	reason    *probes.Reason
	threshold func(Config) probes.Rate
}

var errorCounters = []errorCounter{
	{"link_downed", 1<<8 - 1, portFlapping, flapRate},
	{"symbol_error", 1<<16 - 1, portErrors, errorRate},
	{"port_rcv_errors", 1<<16 - 1, portErrors, errorRate},
	{"link_error_recovery", 1<<8 - 1, portErrors, recoveryRate},
	{"local_link_integrity_errors", 1<<4 - 1, portErrors, recoveryRate},
	{"excessive_buffer_overrun_errors", 1<<4 - 1, portErrors, recoveryRate},
}

func flapRate(c Config) probes.Rate     { return c.Flaps }
func errorRate(c Config) probes.Rate    { return c.Errors }
func recoveryRate(c Config) probes.Rate { return c.Recoveries }

// A portHistory counts the times that checks have seen a port leave the active state. It detects
// flapping on ports whose link_downed is missing or has stopped at its ceiling.
type portHistory struct {
	Active bool   `json:"active,omitempty"`
	Drops  uint64 `json:"drops,omitempty"`
	// CameUp is the uptime at which it last became active. It is zero if it was active when first seen.
	CameUp time.Duration `json:"cameUp,omitempty"`
}

// portHistories is by port id.
var portHistories = probes.Memory[map[string]portHistory]{Key: "ports", Lifetime: probes.ThisBoot}

// updatePortHistories brings the histories up to date, and leaves out those of ports that are gone.
// trained says that an earlier check in this boot saw the ports, so one with no history has just appeared.
func updatePortHistories(before map[string]portHistory, adapters []adapter, uptime time.Duration, trained bool) map[string]portHistory {
	now := map[string]portHistory{}
	for _, a := range adapters {
		for _, p := range a.ports {
			history, seen := before[p.id]
			if p.err == nil {
				if history.Active && !p.active() {
					history.Drops++
				}
				if !history.Active && p.active() && (seen || trained) {
					history.CameUp = uptime
				}
				history.Active = p.active()
			}
			now[p.id] = history
		}
	}
	return now
}
