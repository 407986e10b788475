package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/runner"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/reporter"
)

const (
	// The loop takes a step at least every idleStepInterval, or every fastStepInterval while
	// time alone may change a verdict.
	idleStepInterval = 30 * time.Second
	fastStepInterval = time.Second
	// nodeWait is how long the first checks wait for the Node, which may silence or configure them.
	nodeWait = 2 * time.Second
	// firstChecksWait is how long the first write waits for the first checks, so that one
	// write holds them all.
	firstChecksWait = 200 * time.Millisecond
	// hungConfigWait is how long a node that has never had a config stays gated while its folder hangs.
	hungConfigWait = 5 * time.Minute
	// saveGap is the least time between saves. What a crash loses can be read again from the
	// log and the Node.
	saveGap = time.Second
)

// A loop makes all of the agent's decisions for one boot, in one goroutine. Other goroutines
// only wake it. At each step it reads the latest value of every input, and makes a plan.
type loop struct {
	*agent
	runner *runner.Runner
	// engine is nil until there is a valid config. stored keeps the state until then.
	engine *verdict.Engine
	stored verdict.State
	// config is the one that the engine and the runner have.
	config *config.Config

	node     verdict.Node
	shutdown shutdownSignals
	checked  map[string]bool
	// At the start, no check runs before launchAt. Nothing is published before publishAt,
	// unless every probe has been checked.
	launchAt, publishAt time.Time
	savedAt             time.Time
	// unsaved is set if the state file lacks something that is not the engine's.
	unsaved bool
	// nodeHeldBack is set while the latest Node waits for the config that fits it.
	nodeHeldBack bool

	led *led
	// ledRequest is the latest value of the identify annotation, and ledAnswer what has come of it.
	ledRequest string
	ledAnswer  nodeapi.IdentifyAnswer
}

// runLoop runs until ctx ends, a replayed host reboots, or the state file is read late. It
// returns the state to carry on from.
func (a *agent) runLoop(ctx context.Context, stored verdict.State) (verdict.State, error) {
	l := &loop{agent: a, stored: stored, checked: map[string]bool{}, launchAt: time.Now().Add(nodeWait)}
	l.runner = runner.New(ctx, probes.Env{Host: a.Host, Cluster: a.Reporter, AllowExec: a.AllowExec, StateDir: a.StateDir})
	defer l.runner.Stop()
	defer l.followLogind(false)
	l.resumeReplayedUptime(stored.BootID, stored.Booted, stored.Uptime)
	rebooted, stop := watchBoot(ctx, a.Host)
	defer stop()
	defer l.startLED(ctx)()

	timer := time.NewTimer(0)
	defer timer.Stop()
	for nodeChanged := true; ; {
		timer.Reset(l.step(nodeChanged))
		nodeChanged = false
		select {
		case <-timer.C:
		case <-l.runner.Ready():
		case <-a.Reporter.Changes():
			nodeChanged = true
			if node, ok := a.Reporter.Current(); ok {
				a.chooser.nodes.put(node)
			}
		case a.choice = <-a.chooser.choices:
			l.unsaved = true
		case late := <-a.lateState:
			if late.err != nil {
				return verdict.State{}, fmt.Errorf("%s answers again: %w", a.StateDir, late.err)
			}
			slog.Info("the state folder answers again", "dir", a.StateDir)
			a.takeState(late.Opened)
			l.unsaved, a.history.unsaved = true, true
			// Start again from the file, as after a restart. What has been published since it
			// was written is adopted from the Node, and the log is read again.
			if stored := late.Content.Verdicts; stored.BootID != "" {
				return stored, nil
			}
		case l.ledAnswer = <-l.led.answers:
		case l.shutdown.logindShuttingDown = <-l.shutdown.logind:
		case <-rebooted:
			return l.save(), nil
		case <-ctx.Done():
			return l.save(), nil
		}
	}
}

// resumeReplayedUptime keeps a replayed host's uptime from running backwards across a restart.
func (l *loop) resumeReplayedUptime(bootID string, booted time.Time, uptime time.Duration) {
	if bootID == l.Host.BootID() && !booted.IsZero() {
		l.Host.Resume(max(uptime, time.Since(booted)))
	}
}

func (l *loop) now() verdict.Moment { return verdict.Moment{Uptime: l.Host.Uptime(), Wall: time.Now()} }

// step runs the loop once, and returns the longest time to wait before the next step.
func (l *loop) step(nodeChanged bool) time.Duration {
	if nodeChanged || l.nodeHeldBack {
		nodeChanged = l.readNode()
	}
	if l.choice == nil || l.engine == nil && l.nodeHeldBack {
		return idleStepInterval // the chooser is about to answer
	}
	if wait := time.Until(l.launchAt); wait > 0 {
		return wait
	}
	if l.choice.config == nil {
		l.reportPlan(l.planWithoutConfig(), true)
		return idleStepInterval
	}
	reconfigured := l.configure()
	if (reconfigured || nodeChanged) && l.node.UID != "" {
		l.engine.ObserveNode(l.now(), l.node)
	}
	l.engine.SetConfigError(l.choice.err)
	l.engine.SetHeldLabels(l.choice.held)
	l.engine.SetHostShuttingDown(l.shutdown.goingDown())
	l.engine.SetIdentify(l.ledAnswer)
	l.runner.Poll(l)
	plan := l.recordHistory(l.engine.Step(l.now()))
	l.followLogind(plan.Summary.Mode == nodeapi.Enforce)
	delay := min(l.runner.Launch(l), idleStepInterval)
	if l.engine.NeedsFrequentSteps() {
		delay = min(delay, fastStepInterval)
	}

	wait := time.Until(l.publishAt)
	publish := wait <= 0 || len(l.checked) >= len(l.config.Probes)
	l.reportPlan(plan, publish)
	if !publish {
		delay = min(delay, wait)
	}
	l.Reporter.RecordEvents(l.engine.TakeEvents()...)

	l.unsaved = l.unsaved || l.engine.Unsaved() || l.history.unsaved
	if wait := saveGap - time.Since(l.savedAt); l.unsaved && wait > 0 {
		delay = min(delay, wait)
	} else if l.unsaved {
		l.save()
	}
	return delay
}

func (l *loop) planWithoutConfig() *verdict.Plan {
	if errors.Is(l.choice.err, host.ErrHung) && time.Since(l.startedAt) < hungConfigWait {
		return verdict.PlanAwaitingConfig(l.node, config.DefaultHeartbeat, l.choice.err.Error())
	}
	return verdict.PlanWithoutConfig(l.node, config.DefaultHeartbeat, l.choice.err.Error())
}

// readNode takes the latest Node from the reporter, and reports whether there is one. A Node
// that may select other overrides is held back until they are in force, so that nothing is done
// for it under the wrong ones. Verdicts go on meanwhile.
func (l *loop) readNode() bool {
	node, ok := l.Reporter.Current()
	l.nodeHeldBack = ok && !l.choice.fits(node)
	if !ok || l.nodeHeldBack {
		return false
	}
	var published nodeapi.IdentifyAnswer
	if l.node.UID == "" {
		l.launchAt = time.Time{}
		l.adoptHistory(node)
		if summary, err := nodeapi.ReadSummary(node.Annotations); summary != nil {
			l.resumeReplayedUptime(summary.BootID, summary.Booted, summary.At.Duration())
			published, l.ledAnswer = summary.Identify, summary.Identify
		} else if err != nil {
			l.warn("StateUnreadable", "it is replaced, and failures are adopted from the conditions and taints: %v", err)
		}
	}
	l.askLED(node.Annotations[nodeapi.IdentifyAnnotation], published)
	l.node = node
	l.shutdown.observeNode(node)
	return true
}

// configure applies the config in force, and reports whether it had changed.
func (l *loop) configure() bool {
	if l.config == l.choice.config {
		return false
	}
	l.config = l.choice.config
	if l.engine == nil {
		l.engine = verdict.New(l.now(), l.Host.BootID(), l.config.Policy, l.stored)
		l.publishAt = time.Now().Add(firstChecksWait)
	} else {
		l.engine.Configure(l.now(), l.config.Policy)
	}
	for _, note := range l.config.Notes {
		slog.Warn("the config may not do what you expect", "note", note)
	}
	l.runner.Configure(l.config.Entries(), l.engine.LogPosition)
	return true
}

// reportPlan gives a plan to the HTTP pages and the metrics, and to the reporter if publish is
// set.
func (l *loop) reportPlan(plan *verdict.Plan, publish bool) {
	if publish {
		l.Reporter.Publish(plan)
	}
	l.lastStep.Store(&stepResult{at: time.Now(), plan: plan, configErr: l.choice.err, history: l.history.whole})
	saved := l.stateRead && !l.saver.Failing() && !l.historySaver.Failing()
	process := reporter.Process{ConfigValid: l.choice.err == nil, StateSaved: saved, LostRecords: l.runner.LostRecords()}
	l.metrics.ObservePlan(plan, l.engine.FlapScore, process)
}

func (l *loop) save() verdict.State {
	if l.engine == nil {
		return l.stored
	}
	state := l.engine.Save()
	l.savedAt, l.unsaved = time.Now(), false
	if !l.stateRead {
		l.history.unsaved = false // reading the folder later makes it unsaved again
		return state
	}
	l.saveHistory()
	c := l.choice
	data, err := statefile.Content{Node: l.NodeName, Config: c.lastValid(), NodeLabels: c.nodeLabels, Held: c.held, Verdicts: state}.Encode()
	if err != nil {
		slog.Error("cannot encode the state", "err", err)
		return state
	}
	l.saver.Save(data)
	return state
}

// The methods below implement runner.Judge.

func (l *loop) Advise(probe string) verdict.Advice { return l.engine.Advise(probe) }

func (l *loop) Record(r verdict.Report, took time.Duration) {
	l.checked[r.Probe] = true
	l.engine.Record(l.now(), r)
	l.metrics.Checked(r, took)
}

func (l *loop) RecordLogFinding(s verdict.Sighting) {
	l.engine.RecordLogFinding(l.now(), s)
	l.metrics.ObserveLogFinding(s)
}
