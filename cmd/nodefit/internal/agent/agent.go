// Package agent is "nodefit run": it joins the probes, the verdicts and the
// reporter, keeps the state file and reloads the config.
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

// An agent holds what lives as long as the process. A loop holds what lives for one boot.
type agent struct {
	Options
	metrics  *reporter.Metrics
	saver    *statefile.Saver
	settings *settings
	// reloads carries what the config file holds each time it changes.
	reloads chan fileContent
	// lastStep is the result of the loop's latest step, for the HTTP pages.
	lastStep atomic.Pointer[stepResult]
}

type stepResult struct {
	at        time.Time
	plan      *verdict.Plan
	configErr error
}

// Run works until ctx ends. It leaves the Node as it is, taints included.
func Run(ctx context.Context, options Options) error {
	a := &agent{Options: options, metrics: reporter.NewMetrics(options.Reporter), reloads: make(chan fileContent)}
	defer func() { a.Host.Close() }()
	// Take the lock before the port: an agent that is being replaced holds both until it ends.
	switch unlock, err := statefile.Lock(ctx, a.StateDir); {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		slog.Warn("cannot lock the state folder", "err", err)
	default:
		defer unlock()
	}
	listener, err := net.Listen("tcp", a.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	slog.Info("starting", "version", version.String(), "listen", listener.Addr().String())

	file, stored, err := statefile.Open(a.StateDir)
	if err != nil {
		a.warn("StateUnreadable", "starting from what the Node says: %v", err)
	}
	stored = stored.For(a.NodeName)
	a.saver = statefile.NewSaver(file)
	a.settings = newSettings(a.Loader, a.ConfigPath, stored)
	a.lastStep.Store(&stepResult{at: time.Now()})
	first := readConfig(a.ConfigPath)
	a.Reporter.RecordEvents(a.settings.update(first)...)

	// These goroutines stop after the loop does, so that its last state is saved.
	helpersCtx, stopHelpers := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	defer waitUpToStopLimit(&helpers)
	defer stopHelpers()
	helpers.Go(func() { a.Reporter.Run(helpersCtx) })
	helpers.Go(func() { a.serve(helpersCtx, listener) })
	helpers.Go(func() { watchConfig(helpersCtx, a.ConfigPath, first, a.reloads) })
	helpers.Go(func() {
		a.saver.Run(helpersCtx, func(err error) {
			a.warn("StateNotSaved", "after a restart only what the Node says will be known: %v", err)
		})
	})

	for state := stored.Verdicts; ; {
		state = a.runBoot(ctx, state)
		if ctx.Err() != nil {
			return nil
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
