package runner

import (
	"errors"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// unknownAfterMiss is how long a probe stays unknown after it could not judge a record.
const unknownAfterMiss = 10 * time.Minute

// Resume says up to which record the log has already counted for a probe.
type Resume func(probe string) host.Position

// A matcher turns the log's records into one probe's sightings.
type matcher struct {
	name   string
	resume host.Position
	missed atomic.Pointer[miss]
}

// A miss is why a probe could not judge a record.
type miss struct {
	err error
	at  time.Time
}

// match gives a record to the probe. It does so even if the record has already counted,
// because the probe may need it to understand later ones. Its findings are then dropped.
func (m *matcher) match(reader probes.LogReader, rec host.Record, found func(verdict.Sighting)) {
	var findings []probes.Finding
	err := m.call(func() { findings = reader.ReadLog(rec) })
	if err == nil && len(findings) > 0 {
		err = checkResult(probes.Result{Findings: findings})
	}
	if err != nil {
		m.noteMiss(err)
		return
	}
	if rec.Position.After(m.resume) {
		for _, f := range findings {
			found(verdict.Sighting{Probe: m.name, Finding: f, Position: rec.Position, At: rec.At})
		}
	}
}

// call turns a panic into an error. It calls each function by name: through a variable, f would
// be allocated for every record and every probe.
func (m *matcher) call(f func()) error {
	if m.recentMiss() != nil {
		return callQuietly(f) // a flood of records must not become a flood of stack traces
	}
	return contain.Call(f)
}

var errCrashedAgain = errors.New("the probe crashed again")

func callQuietly(f func()) (err error) {
	defer func() {
		if recover() != nil {
			err = errCrashedAgain
		}
	}()
	f()
	return nil
}

// noteMiss keeps the first cause for as long as misses go on.
func (m *matcher) noteMiss(err error) {
	if first := m.recentMiss(); first != nil {
		err = first
	}
	m.missed.Store(&miss{err, time.Now()})
}

// recentMiss says why the probe may have missed something in the log.
func (m *matcher) recentMiss() error {
	if last := m.missed.Load(); last != nil && time.Since(last.at) < unknownAfterMiss {
		return last.err
	}
	return nil
}

// A mark covers the records that a probe has been given, so that it gets none twice when the
// log is read again. It holds the highest sequence number and the latest timestamp, because
// syslog(2) gives no numbers, and timestamps can be out of order. The zero value covers none.
type mark struct {
	host.Position
	set bool
}

func (m *mark) add(p host.Position) {
	*m = mark{host.Position{Seq: max(m.Seq, p.Seq), Stamp: max(m.Stamp, p.Stamp)}, true}
}

func (m mark) covers(p host.Position) bool {
	return m.set && p.Stamp <= m.Stamp && (m.Seq == 0 || p.Seq <= m.Seq)
}
