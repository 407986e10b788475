package runner

import (
	"context"

	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// A Manual runs one probe as a Runner does, but only when it is asked to: it has
// no schedule, and no goroutine between calls. The probes' test kit uses it.
type Manual struct {
	host   *host.Host
	task   task
	resume host.Position
	log    *host.Log
	status logStatus
}

// NewManual returns a Manual. resume is the last record of the log that has counted for the probe.
func NewManual(h *host.Host, config probeconf.Entry, resume host.Position) *Manual {
	return &Manual{host: h, task: task{config: config}, resume: resume}
}

// Check gives the probe the log records that have come since the last call, and
// then checks it once. It returns when the judge has had the outcome.
func (m *Manual) Check(ctx context.Context, probe probes.Probe, judge Judge) {
	t := &m.task
	t.probe = probe
	if reader, ok := t.probe.(probes.LogReader); ok {
		m.readLog(matcher{t.config.Name, reader, m.resume, &t.shown}, judge)
	}
	if t.discard && !t.check.Running() {
		t.check.Collect()
	}
	if t.check.Idle() {
		t.start(ctx, m.host, &m.status, judge.Advise(t.config.Name).Request, nil)
	}
	waiting, cancel := context.WithDeadline(context.WithoutCancel(ctx), t.overdue)
	defer cancel()
	_ = t.check.Wait(waiting) // collect reports a hang
	t.collect(m.host, &m.status, judge)
}

func (m *Manual) readLog(probe matcher, judge Judge) {
	var b logBatch
	if m.log == nil {
		m.log, b.err = m.host.OpenLog()
	}
	for more := true; more && b.err == nil; {
		more, b.err = m.log.Read(func(rec host.Record) { b.match([]matcher{probe}, rec) })
	}
	m.status.deliver(b, judge)
}

// Close releases the log.
func (m *Manual) Close() {
	if m.log != nil {
		m.log.Close()
	}
}
