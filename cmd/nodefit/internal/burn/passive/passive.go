// Package passive watches the hardware with the agent's probes while the tests run, and reports
// what is new since they began.
//
//	                      ┌──▶ all  ──▶ what failed before; what each probe remembers
//	probes ──▶ sorter ────┤
//	                      └──▶ news ──▶ what the load brought out
//
// "all" judges as "nodefit check" does. "news" is told only what has happened since the first look.
package passive

import (
	"context"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// Name is the name under which the outcome is reported, as if of one more test.
const Name = "probes"

// lookEvery is the pause between looks. A GPU shows throttling only while it lasts.
const lookEvery = 5 * time.Second

// A Watch is the probes at work. Only one goroutine at a time may use it.
type Watch struct {
	session *check.Session
	sorter  *sorter
	faults  faults
	// before is the first look. It is nil if that was cut short.
	before *check.Report
	logErr error
}

// Start takes the first look, which ends early if ctx does. The probes go on until Finish.
func Start(ctx context.Context, env probes.Env, cfg *config.Config) *Watch {
	w := &Watch{
		session: check.Start(context.WithoutCancel(ctx), env, cfg, watched()),
		sorter:  newSorter(env.Host, cfg),
		faults:  newFaults(cfg),
		logErr:  tryLog(env.Host),
	}
	if w.session.Look(ctx, w.sorter) == nil {
		w.before = w.sorter.endFirstLook()
	}
	return w
}

func tryLog(h *host.Host) error {
	log, err := h.OpenLog()
	if err == nil {
		log.Close()
	}
	return err
}

// Inventory lists the parts that the first look found.
func (w *Watch) Inventory() nodeapi.PartList {
	if w.before == nil {
		return nil
	}
	return w.before.Parts
}

// Follow looks again and again until ctx ends.
func (w *Watch) Follow(ctx context.Context) {
	for w.before != nil && ctx.Err() == nil {
		select {
		case <-time.After(lookEvery):
			_ = w.look(ctx) // it fails only if ctx has ended
		case <-ctx.Done():
		}
	}
}

func (w *Watch) look(ctx context.Context) error {
	err := w.session.Look(ctx, w.sorter)
	w.faults.gather(w.sorter)
	return err
}

// Finish takes the last look, which ends early if ctx does, and stops the probes.
func (w *Watch) Finish(ctx context.Context) testreport.Test {
	defer w.session.Stop()
	test := testreport.Test{Name: Name, Status: nodeapi.OK}
	switch {
	case w.before == nil:
		test.Add(testreport.CouldNotTest.On(Name, "the run was stopped before the probes had answered"))
		return test
	case len(w.before.Probes) == 0:
		test.Status = nodeapi.Absent
		return test
	}
	err := w.look(ctx)
	test.Add(w.faults.findings()...)
	test.Add(failedBefore(w.before)...)
	if err != nil {
		test.Add(testreport.CouldNotTest.On(Name, "the run was stopped before the probes had answered again"))
	}
	test.Add(w.blindSpots()...)
	return test
}

func failedBefore(before *check.Report) (findings []testreport.Finding) {
	for _, p := range before.Probes {
		i := slices.IndexFunc(p.Findings, func(f check.Finding) bool { return f.Severity == string(probes.Fail) })
		if i >= 0 {
			f := p.Findings[i]
			findings = append(findings, testreport.FaultBeforeTests.On(p.Name, "%s: %s", strings.TrimSpace(f.Reason+" "+f.Subject), f.Message).About(f.Part))
		}
	}
	return findings
}

// blindSpots names what could not be read. A probe that never could is no reason to doubt the
// tests, but one that stopped answering under load may be hiding a fault.
func (w *Watch) blindSpots() (findings []testreport.Finding) {
	if w.logErr != nil {
		findings = append(findings, testreport.NotWatched.On("kernel log", "%v", w.logErr))
	}
	for _, name := range watched() {
		switch p := w.sorter.probes[name]; {
		case p == nil || p.lastErr == nil:
		case p.firstErr == nil:
			findings = append(findings, testreport.CouldNotTest.On(name, "the probe could measure before the tests, and cannot now: %v", p.lastErr))
		case w.logErr == nil || !strings.Contains(p.lastErr.Error(), w.logErr.Error()):
			findings = append(findings, testreport.NotWatched.On(name, "%v", p.lastErr))
		}
	}
	return findings
}
