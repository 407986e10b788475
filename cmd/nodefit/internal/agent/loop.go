package agent

import (
	"context"
	"log/slog"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/runner"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/reporter"
)

const (
	// The loop turns at least this often; the second while time alone may change a verdict.
	idleTurn    = 30 * time.Second
	waitingTurn = time.Second
	// nodeWait is how long the first checks wait for the Node, which may silence or configure them.
	nodeWait = 2 * time.Second
	// firstRound is how long the first write waits for the first checks, so that there is only one.
	firstRound = 200 * time.Millisecond
	// saveGap is the least time between saves. What a crash loses, the log and the Node still have.
	saveGap = time.Second
)

// A loop is the agent's one thread of decision, for one boot. Everything else
// only wakes it: it reads the latest of each input, and concludes.
type loop struct {
	*agent
	runner *runner.Runner
	// engine is nil while there is no valid config, and stored then waits for one.
	engine *verdict.Engine
	stored verdict.State
	// config is the one that the engine and the runner have.
	config *config.Config

	node     verdict.Node
	shutdown shutdownNews
	checked  map[string]bool
	// launchAt and publishAt end the waits at the start.
	launchAt, publishAt time.Time
	savedAt             time.Time
}

// runBoot runs until ctx ends or a replayed host reboots, and returns the state to carry on from.
func (a *agent) runBoot(ctx context.Context, stored verdict.State) verdict.State {
	l := &loop{agent: a, stored: stored, checked: map[string]bool{}, launchAt: time.Now().Add(nodeWait)}
	l.runner = runner.New(ctx, probes.Env{Host: a.Host, Cluster: a.Reporter, AllowExec: a.AllowExec})
	defer l.runner.Stop()
	defer l.followLogind(false)
	l.resume(stored.BootID, stored.Booted, stored.Uptime)
	rebooted, stop := watchBoot(ctx, a.Host)
	defer stop()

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
		case r := <-a.reloads:
			a.Reporter.RecordEvents(a.settings.offer(r)...)
		case l.shutdown.logindSays = <-l.shutdown.logind:
		case <-rebooted:
			return l.save()
		case <-ctx.Done():
			return l.save()
		}
	}
}

// resume keeps a replayed host's uptime from running backwards across a restart.
func (l *loop) resume(bootID string, booted time.Time, uptime time.Duration) {
	if bootID == l.Host.BootID() && !booted.IsZero() {
		l.Host.Resume(max(uptime, time.Since(booted)))
	}
}

func (l *loop) now() verdict.Moment { return verdict.Moment{Uptime: l.Host.Uptime(), Wall: time.Now()} }

// step takes one turn, and returns how long the next may wait.
func (l *loop) step(nodeChanged bool) time.Duration {
	if nodeChanged {
		nodeChanged = l.readNode()
	}
	if wait := time.Until(l.launchAt); wait > 0 {
		return wait
	}
	if l.settings.config == nil {
		l.conclude(verdict.PlanWithoutConfig(l.node, config.DefaultHeartbeat, l.settings.err.Error()), true)
		return idleTurn
	}
	if reconfigured := l.configure(); (reconfigured || nodeChanged) && l.node.UID != "" {
		l.engine.ObserveNode(l.now(), l.node)
	}
	l.engine.SetConfigError(l.settings.err)
	l.engine.SetHostShuttingDown(l.shutdown.goingDown())
	l.runner.Poll(l)
	plan := l.engine.Step(l.now())
	l.followLogind(plan.Summary.Mode == nodeapi.Enforce)
	delay := min(l.runner.Launch(l), idleTurn)
	if l.engine.NeedsFrequentSteps() {
		delay = min(delay, waitingTurn)
	}

	wait := time.Until(l.publishAt)
	publish := wait <= 0 || len(l.checked) >= len(l.config.Probes)
	if l.conclude(plan, publish); !publish {
		delay = min(delay, wait)
	}
	l.Reporter.RecordEvents(l.engine.TakeEvents()...)

	if wait := saveGap - time.Since(l.savedAt); l.engine.Unsaved() && wait > 0 {
		delay = min(delay, wait)
	} else if l.engine.Unsaved() {
		l.save()
	}
	return delay
}

// readNode reports whether there is a Node.
func (l *loop) readNode() bool {
	node, ok := l.Reporter.Current()
	if !ok {
		return false
	}
	if l.node.UID == "" {
		l.launchAt = time.Time{}
		if summary, err := nodeapi.ReadSummary(node.Annotations); summary != nil {
			l.resume(summary.BootID, summary.Booted, summary.At.Duration())
		} else if err != nil {
			l.warn("StateUnreadable", "it is replaced, and failures are adopted from the conditions and taints: %v", err)
		}
	}
	l.node = node
	l.shutdown.see(node)
	l.Reporter.RecordEvents(l.settings.relabel(node.Labels)...)
	return true
}

// configure applies the config in force, and reports whether it had changed.
func (l *loop) configure() bool {
	if l.config == l.settings.config {
		return false
	}
	l.config = l.settings.config
	if l.engine == nil {
		l.engine = verdict.New(l.now(), l.Host.BootID(), l.config.Policy, l.stored)
		l.publishAt = time.Now().Add(firstRound)
	} else {
		l.engine.Configure(l.now(), l.config.Policy)
	}
	for _, note := range l.config.Notes {
		slog.Warn("the config may not do what you expect", "note", note)
	}
	l.runner.Configure(l.config.Entries(), l.engine.LogPosition)
	return true
}

func (l *loop) conclude(plan *verdict.Plan, publish bool) {
	if publish {
		l.Reporter.Publish(plan)
	}
	l.turn.Store(&turn{at: time.Now(), plan: plan, configErr: l.settings.err})
	process := reporter.Process{ConfigValid: l.settings.err == nil, StateSaved: !l.saver.Failing(), LostRecords: l.runner.LostRecords()}
	l.metrics.ObservePlan(plan, l.engine.FlapScore, process)
}

func (l *loop) save() verdict.State {
	if l.engine == nil {
		return l.stored
	}
	state := l.engine.Save()
	l.savedAt = time.Now()
	data, err := statefile.Content{Node: l.NodeName, Config: l.settings.good, NodeLabels: l.settings.labels, Verdicts: state}.Encode()
	if err != nil {
		slog.Error("cannot encode the state", "err", err)
		return state
	}
	l.saver.Save(data)
	return state
}

// The rest is runner.Judge.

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
