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
	host *host.Host
	task *task
	log  *host.Log
}

// NewManual returns a Manual. resume is the last record of the log that has counted for the probe.
func NewManual(h *host.Host, config probeconf.Entry, resume host.Position) *Manual {
	return &Manual{host: h, task: newTask(config, resume)}
}

// Check gives the probe the log records that have come since the last call, and
// then checks it once. It returns when the judge has had the outcome.
func (m *Manual) Check(ctx context.Context, probe probes.Probe, judge Judge) {
	t, checked := m.task, target{probe: probe}
	if reader, ok := probe.(probes.LogReader); ok {
		checked.logErr = m.readLog(reader, judge)
	}
	if t.late && !t.check.Running() {
		t.collect(m.host, judge)
	}
	if t.check.Idle() {
		t.start(ctx, m.host, checked, judge.Advise(t.config.Name).Request, func(bool) {})
	}
	waiting, cancel := context.WithDeadline(context.WithoutCancel(ctx), t.overdue)
	defer cancel()
	_ = t.check.Wait(waiting) // collect reports a hang
	t.collect(m.host, judge)
}

func (m *Manual) readLog(reader probes.LogReader, judge Judge) (err error) {
	if m.log == nil {
		m.log, err = m.host.OpenLog()
	}
	for more := true; more && err == nil; {
		more, err = m.log.Read(func(rec host.Record) { m.task.matcher.match(reader, rec, judge.RecordLogFinding) })
	}
	return err
}

// Close releases the log.
func (m *Manual) Close() {
	if m.log != nil {
		m.log.Close()
	}
}
