// Package agent is "nodefit run": it joins the probes, the verdicts and the
// reporter, keeps the state file and the history, and reloads the config.
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/version"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/reporter"
)

// stopLimit is how long a stopping agent waits for its last write to a disk that may be hung.
const stopLimit = 5 * time.Second

// Options are an agent's settings that the config file does not hold.
type Options struct {
	// Host is the node. OpenHost opens it again, after a replayed one has rebooted.
	Host     *host.Host
	OpenHost func() (*host.Host, error)
	NodeName string
	Reporter *reporter.Reporter
	Loader   config.Loader
	// ConfigPath may be empty.
	ConfigPath string
	StateDir   string
	Listen     string
	AllowExec  bool
}

// An agent holds what lives as long as the process. A loop holds what lives for one boot at most.
type agent struct {
	Options
	startedAt           time.Time
	metrics             *reporter.Metrics
	saver, historySaver *statefile.Saver
	// history belongs to the loop.
	history recorder
	chooser *chooser
	// choice is the chooser's latest; nil until its first.
	choice *choice
	// stateRead is set once the state file has been read, and may be replaced. If that does not
	// happen at the start, lateState carries the file.
	stateRead bool
	lateState latest[lateState]
	// lastStep is the result of the loop's latest step, for the HTTP pages.
	lastStep atomic.Pointer[stepResult]
}

type stepResult struct {
	at        time.Time
	plan      *verdict.Plan
	configErr error
	history   *nodeapi.History
}

// lateState is the result of statefile.Folder.OpenLate.
type lateState struct {
	statefile.Opened
	err error
}

// Run works until ctx ends. It leaves the Node as it is, taints included.
func Run(ctx context.Context, options Options) error {
	a := &agent{
		Options:      options,
		startedAt:    time.Now(),
		metrics:      reporter.NewMetrics(options.Reporter),
		saver:        statefile.NewSaver(),
		historySaver: statefile.NewSaver(),
		chooser:      newChooser(options.Loader, options.ConfigPath),
		lateState:    newLatest[lateState](),
	}
	defer func() { a.Host.Close() }()
	folder := statefile.NewFolder(a.StateDir, a.NodeName)
	defer folder.Close()

	// These goroutines stop after the loop does, so that its last state is saved.
	helpersCtx, stopHelpers := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	defer waitUpToStopLimit(&helpers)
	defer stopHelpers()
	helpers.Go(func() { watchConfig(helpersCtx, a.ConfigPath, a.chooser.files) })

	// Take the lock before the port: an agent that is being replaced holds both until it ends.
	opened, err := folder.Open(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", a.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	slog.Info("starting", "version", version.String(), "listen", listener.Addr().String())
	a.takeState(opened)
	a.lastStep.Store(&stepResult{at: time.Now()})

	helpers.Go(func() { a.Reporter.Run(helpersCtx) })
	helpers.Go(func() { a.serve(helpersCtx, listener) })
	helpers.Go(func() { watchdog(helpersCtx, a.alive, exitAfterLogging) })
	helpers.Go(func() { a.keepState(helpersCtx, folder, opened) })
	// Nothing waits for the chooser, which holds nothing and may be in the middle of a large file.
	go a.chooser.run(helpersCtx, a.Reporter.RecordEvents)
	return a.runLoops(ctx, opened.Content.Verdicts)
}

// runLoops runs one loop after another, until ctx ends.
func (a *agent) runLoops(ctx context.Context, state verdict.State) (err error) {
	for {
		state, err = a.runLoop(ctx, state)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if !a.Host.Replayed() || !a.Host.Rebooted() {
			continue
		}
		slog.Info("the replayed host has rebooted")
		rebooted, err := a.OpenHost()
		if err != nil {
			return err
		}
		a.Host.Close()
		a.Host = rebooted
	}
}

// takeState acts on what the state folder held, apart from the verdicts.
func (a *agent) takeState(opened statefile.Opened) {
	if opened.Unreadable != nil {
		a.warn("StateUnreadable", "starting from what the Node says: %v", opened.Unreadable)
	}
	if opened.HistoryUnreadable != nil {
		a.warn("HistoryUnreadable", "starting from what the Node says: %v", opened.HistoryUnreadable)
	}
	a.history.journal.Merge(opened.History)
	a.history.journal.TakeChanged() // the file has all that
	a.history.whole = nil
	a.stateRead = opened.File != nil
	a.chooser.stored.put(opened.Content)
}

// keepState saves the state and the history until ctx ends. If it has no file, it first waits for the folder.
func (a *agent) keepState(ctx context.Context, folder *statefile.Folder, opened statefile.Opened) {
	if opened.File == nil {
		var err error
		opened, err = folder.OpenLate(ctx)
		a.lateState.put(lateState{opened, err})
		if err != nil {
			return
		}
	}
	var saving sync.WaitGroup
	defer saving.Wait()
	if opened.HistoryFile != nil {
		saving.Go(func() {
			a.historySaver.Run(ctx, opened.HistoryFile, func(err error) { slog.Warn("cannot save the history; still trying", "err", err) })
		})
	}
	a.saver.Run(ctx, opened.File, func(err error) {
		a.warn("StateNotSaved", "after a restart only what the Node says will be known: %v", err)
	})
}

func waitUpToStopLimit(group *sync.WaitGroup) {
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	var waiting host.Call[struct{}]
	waiting.Start(func() (struct{}, error) { group.Wait(); return struct{}{}, nil }, nil)
	_ = waiting.Wait(ctx) // what still hangs ends with the process
}

func event(kind verdict.EventType, reason, format string, args ...any) verdict.Event {
	return verdict.Event{Type: kind, Reason: reason, Message: nodeapi.Clean(fmt.Sprintf(format, args...))}
}

func (a *agent) warn(reason, format string, args ...any) {
	a.Reporter.RecordEvents(event(verdict.Warning, reason, format, args...))
}
