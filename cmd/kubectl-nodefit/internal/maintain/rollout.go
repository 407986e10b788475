// Package maintain runs "maintain" and "release". It calls the steps of
// internal/maintenance in a blocking loop, runs the user's shell command, and
// words the progress for a terminal.
package maintain

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/words"
)

// Options are the flags of "maintain".
type Options struct {
	maintenance.Options
	lookup.Selection

	// Run is a shell command. If there is one, each node is released after it.
	Run                        string
	AwaitReboot                bool
	RunTimeout, ReleaseTimeout time.Duration
}

// A Rollout is one run of "maintain".
type Rollout struct {
	Preflight Preflight

	options Options
	client  *cluster.Client
	out     printer
	wave    *maintenance.Wave
}

// Prepare works out the order and makes the preflight. It changes nothing.
func Prepare(ctx context.Context, c *cluster.Client, out *screen.Screen, o Options) (*Rollout, error) {
	o.HasCommand = o.Run != ""
	agents, err := fleet.ListAgents(ctx, c, "")
	if err != nil {
		return nil, err
	}
	var targets []maintenance.Target
	err = o.EachNode(ctx, c, func(n fleet.Node) {
		targets = append(targets, maintenance.NewTarget(n, agents.Problem(n, time.Now())))
	})
	if err != nil {
		return nil, err
	}
	wave, err := maintenance.NewWave(targets, o.Options)
	if other, ok := errors.AsType[*maintenance.OtherMaintenanceError](err); ok {
		return nil, fmt.Errorf(`%w. Give that --reason to carry on with it, or "kubectl nodefit release %s" first`, err, other.Node)
	} else if err != nil {
		return nil, err
	}
	inspections, err := maintenance.Inspect(ctx, c, wave, o.Options)
	if err != nil {
		return nil, err
	}
	return &Rollout{
		Preflight: newPreflight(inspections, wave.Done, o.Timeout),
		options:   o, client: c, out: printer{Screen: out, waitForJobs: o.WaitForJobs}, wave: wave,
	}, nil
}

// Execute marks every node as planned, and then works on as many as it may.
func (r *Rollout) Execute(ctx context.Context) error {
	targets := r.wave.Targets()
	record := fleet.Maintenance{Reason: r.options.Reason, By: r.client.User(ctx), Phase: fleet.Planned, Since: time.Now().UTC()}
	for _, t := range targets {
		if err := r.worker(t).Plan(ctx, record); err != nil {
			return nodeError(t.Name, err)
		}
	}
	if !r.options.HasCommand {
		return r.drainOnly(ctx)
	}
	for _, batch := range r.wave.Batches {
		if err := r.inParallel(ctx, batch, r.drainWorkAndRelease); err != nil {
			r.out.Line("Stopped at the first failure. Mend it, and run the same command again to carry on.")
			return err
		}
	}
	r.out.Line("Maintained and released %s.", words.Count(len(targets), "node"))
	return nil
}

// drainOnly drains the nodes that may be out at once, and leaves the work to the user.
func (r *Rollout) drainOnly(ctx context.Context) error {
	now, later := r.wave.Admit()
	err := r.inParallel(ctx, now, func(ctx context.Context, t maintenance.Target) error { return r.cordonAndDrain(ctx, r.worker(t)) })
	if err != nil {
		return err
	}
	r.out.Line(`Ready for the work: %s. Afterwards, run "kubectl nodefit release" on each.`, words.Names(names(now), true))
	if len(later) > 0 {
		return fmt.Errorf("planned, but not drained: %s. At most %s of one zone may be out at a time (--max-unavailable); "+
			"run this again after each release", words.Names(names(later), false), words.Count(r.wave.Limit, "node"))
	}
	return nil
}

// cordonAndDrain is also run for a node that is on record as drained. That
// costs little, and someone may have let pods back on.
func (r *Rollout) cordonAndDrain(ctx context.Context, w *maintenance.Worker) error {
	if err := w.Cordon(ctx); err != nil {
		return err
	}
	err := untilDone(ctx, func() (bool, error) { return w.Drain(ctx, r.options.Options) })
	if err != nil {
		_ = w.AbortDrain(ctx, r.options.Options) // the drain's own error says more
	}
	return err
}

// drainWorkAndRelease takes a node through every phase. It does not repeat work that has succeeded.
func (r *Rollout) drainWorkAndRelease(ctx context.Context, t maintenance.Target) error {
	o, w := r.options, r.worker(t)
	if t.Record.Phase != fleet.Worked {
		if err := r.cordonAndDrain(ctx, w); err != nil {
			return err
		}
		command := shellCommand{script: o.Run, timeout: o.RunTimeout, output: r.out.commandOutput}
		if err := untilDone(ctx, func() (bool, error) { return w.Work(ctx, command) }); err != nil {
			return err
		}
	}
	// A probe may well fail while the node comes up, so a failure is given the whole timeout.
	release := maintenance.ReleaseOptions{Timeout: o.ReleaseTimeout, Patience: o.ReleaseTimeout, AwaitReboot: o.AwaitReboot}
	return untilDone(ctx, func() (bool, error) { return w.Release(ctx, release) })
}

// inParallel works on as many nodes at once as the wave allows. After a failure it starts
// no other, but lets those under way finish: a firmware update must not be cut short.
func (r *Rollout) inParallel(ctx context.Context, targets []maintenance.Target, work func(context.Context, maintenance.Target) error) error {
	var running sync.WaitGroup
	var failed atomic.Bool
	errs := make([]error, len(targets))
	semaphore := make(chan struct{}, r.wave.Limit)
	for i, t := range targets {
		semaphore <- struct{}{}
		if failed.Load() {
			break
		}
		running.Go(func() {
			if err := work(ctx, t); err != nil {
				errs[i] = nodeError(t.Name, err)
				failed.Store(true)
			}
			<-semaphore
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func (r *Rollout) worker(t maintenance.Target) *maintenance.Worker {
	return maintenance.NewWorker(r.client, t.Name, r.out.event)
}

// untilDone repeats a step, with a second's pause, until it is done or fails. Each step has its own time limit.
func untilDone(ctx context.Context, step func() (done bool, err error)) error {
	for {
		if done, err := step(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

func names(targets []maintenance.Target) (names []string) {
	for _, t := range targets {
		names = append(names, t.Name)
	}
	return names
}
