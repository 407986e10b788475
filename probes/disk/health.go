package disk

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	// healthPatience is how long a check waits for all the drives. A late answer counts at the next one.
	healthPatience = 5 * time.Second
	// somePending is two, because some SSDs show one pending sector now and then for no reason.
	somePending = 2
)

// Rises in these counts that are worth a warning.
var (
	manyRemapped = probes.Rate{Count: 10, Window: 24 * time.Hour}
	manyDamaged  = probes.Rate{Count: 10, Window: time.Hour}
)

// health is what a drive says of itself. A capture stores it. A nil number is one that it does not keep.
type health struct {
	Failing bool `json:"failing,omitempty"`
	// Remapped and Pending are sectors. Unreadable counts the reads and writes that failed for good,
	// and Damaged the transfers that the link spoilt.
	Remapped    *uint64 `json:"remapped,omitempty"`
	Pending     *uint64 `json:"pending,omitempty"`
	Unreadable  *uint64 `json:"unreadable,omitempty"`
	Damaged     *uint64 `json:"damaged,omitempty"`
	WearPercent *uint64 `json:"wearPercent,omitempty"`
}

// A healthReader asks each drive now and then, and keeps its last answer.
type healthReader map[driveKey]*healthCall

type driveKey struct{ name, sysfs string }

type healthCall struct {
	call host.Call[health]
	// due is when to ask again. last is nil until there has been an answer.
	due  time.Duration
	last *health
	err  error
}

func (j *judgement) gatherHealth(ctx context.Context, drives []drive) {
	// A drive that hangs keeps its call, so that it is never asked twice at once.
	maps.DeleteFunc(j.health, func(key driveKey, c *healthCall) bool {
		return !c.call.Running() && !slices.ContainsFunc(drives, func(d drive) bool { return key == driveKey{d.name, d.sysfs} })
	})
	now, h := j.host.Uptime(), j.host
	calls := make([]*healthCall, len(drives))
	for i, d := range drives {
		key := driveKey{d.name, d.sysfs}
		if j.health[key] == nil {
			j.health[key] = &healthCall{}
		}
		calls[i] = j.health[key]
		ask := func() (health, error) {
			return host.Ask(h, "disks/"+d.name+"/health", func() (health, error) { return askHealth(h, d) })
		}
		if now >= calls[i].due && calls[i].call.Start(ask, nil) {
			calls[i].due = now + j.config.HealthInterval
		}
	}
	ctx, cancel := context.WithTimeout(ctx, healthPatience)
	defer cancel()
	for i, d := range drives {
		c := calls[i]
		if c.call.Age() < healthPatience {
			_ = c.call.Wait(ctx)
		}
		if answer, ok := c.call.Collect(); ok {
			if c.err = answer.Err; c.err == nil {
				c.last = &answer.Value
			}
		}
		if c.err != nil && !errors.Is(c.err, errNoHealth) && !errors.Is(c.err, errAsleep) {
			j.res.Unread("health of "+d.name, c.err)
		}
		if c.last != nil {
			j.judgeHealth(d, *c.last)
		}
	}
}

func (j *judgement) judgeHealth(d drive, h health) {
	j.res.MeasureBool(failingMetric, h.Failing, d.name)
	if h.Failing {
		j.warn(d.name, driveFailing.On(d.name, "its own health check fails").About(d.part))
	}
	if h.WearPercent != nil {
		j.res.Measure(wearMetric, float64(*h.WearPercent)/100, d.name)
		if *h.WearPercent >= 100 {
			j.warn(d.name, driveWorn.On(d.name, "it has used all of its rated endurance").About(d.part))
		}
	}
	if h.Pending != nil {
		j.res.Measure(pendingMetric, float64(*h.Pending), d.name)
		if *h.Pending >= somePending {
			j.warn(d.name, mediaErrors.On(d.name, "it has sectors that it cannot read").About(d.part))
		}
	}
	if h.Remapped != nil {
		j.res.Measure(remappedMetric, float64(*h.Remapped), d.name)
	}
	count := func(key string, value *uint64, f probes.Finding) {
		if value != nil {
			counter := &probes.Counter{Finding: f.About(d.part), Key: key + " " + d.id, Value: *value}
			j.warnings = append(j.warnings, warning{device: d.name, finding: f, counter: counter})
		}
	}
	count("remapped", h.Remapped, mediaErrors.On(d.name, "it is remapping sectors quickly").Over(manyRemapped))
	count("unreadable", h.Unreadable, mediaErrors.On(d.name, "it has sectors that it cannot read"))
	count("damaged", h.Damaged, linkErrors.On(d.name, "its link damages data").Over(manyDamaged))
}
