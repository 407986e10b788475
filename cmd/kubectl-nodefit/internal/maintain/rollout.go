// Package maintain runs "maintain" and "release". It calls the steps of internal/wave and
// internal/maintenance in a blocking loop, runs the user's shell command, and prints the progress.
package maintain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/wave"
	"nodefit.io/nodefit/internal/words"
)

// stepInterval is the pause between two calls of a step.
const stepInterval = 500 * time.Millisecond

// Options are the flags of "maintain".
type Options struct {
	wave.Spec
	lookup.Selection

	// Run is a shell command. If there is one, each node is released after it.
	Run string
	// Detach leaves the wave to the controller.
	Detach bool
	// TakeOver takes the nodes from whichever run has them.
	TakeOver bool
	DryRun   bool
}

// A Rollout is one run of "maintain".
type Rollout struct {
	Preflight Preflight

	options Options
	client  *cluster.Client
	out     Printer
	wave    *wave.Wave
	owner   fleet.Owner
	owners  maintenance.Owners
}

// Prepare works out the order, sees that the nodes are free, and makes the preflight. It changes nothing.
func Prepare(ctx context.Context, c *cluster.Client, out Printer, o Options) (*Rollout, error) {
	r := &Rollout{options: o, client: c, out: out, owner: maintenance.NewCommand(), owners: maintenance.NewOwners(c)}
	if o.Detach {
		r.owner = wave.OwnerOf(o.Reason)
	}
	agents, err := fleet.ListAgents(ctx, c, "")
	if err != nil {
		return nil, err
	}
	var targets []maintenance.Target
	var untestable []string
	labelKeys := o.LabelKeys()
	err = o.EachNode(ctx, c, func(n fleet.Node) {
		if maintenance.CheckCanBeTested(n, o.Release) != nil {
			untestable = append(untestable, n.Name)
		}
		targets = append(targets, maintenance.NewTarget(n, agents.Problem(n, time.Now()), labelKeys...))
	})
	if err != nil {
		return nil, err
	}
	if len(untestable) > 0 {
		return nil, fmt.Errorf("%s: %w", words.Names(untestable, false), maintenance.ErrCannotTest)
	}
	if r.wave, err = wave.New(targets, o.Spec); err != nil {
		return nil, err
	}
	// Only someone who names a node, to work on it by hand, takes it from the controller without saying so.
	var underRepair []string
	if !o.TakeOver && (len(o.Names) == 0 || o.HasCommand) {
		underRepair = r.wave.LeaveRepairs()
	}
	if o.Reason != "" && !o.TakeOver { // a dry run may have no reason
		if err := r.wave.CheckFree(ctx, r.owners, r.owner); err != nil {
			return nil, Advise(err)
		}
	}
	inspections, err := maintenance.Inspect(ctx, c, r.wave.Targets, o.Options)
	if err != nil {
		return nil, err
	}
	census, err := maintenance.ListOut(ctx, c)
	if err != nil {
		return nil, err
	}
	r.Preflight = newPreflight(inspections, r.wave.Done, o.Timeout)
	r.Preflight.UnderRepair = underRepair
	if wait := r.wave.Blocks(census, time.Now()); wait != nil {
		r.Preflight.Waits = maintenance.DescribeWaits([]maintenance.Wait{*wait})
	}
	return r, nil
}

// ShowPreflight prints the preflight, and fails if it refuses.
func (r *Rollout) ShowPreflight() error {
	if r.options.DryRun {
		_ = r.out.Screen.Show(&r.Preflight, r.out.Format) // the Screen keeps the error
	} else {
		r.out.Print(Event{Event: say(PreflightMade, "%s to maintain", words.Count(len(r.wave.Targets), "node")), Preflight: &r.Preflight})
	}
	if r.Preflight.Refused() {
		return ErrRefused
	}
	return nil
}

// Execute marks every node as planned, and then works on as many as it may.
func (r *Rollout) Execute(ctx context.Context) error {
	// On the last node, the sign of life is least in the way of the work.
	nodes := wave.Names(r.wave.Targets)
	slices.Reverse(nodes)
	end, err := maintenance.Announce(ctx, r.client, r.owner, nodes)
	if err != nil {
		return err
	}
	defer end()
	if err := r.plan(ctx); err != nil {
		return err
	}
	var command maintenance.Command
	if r.options.Run != "" {
		shell := NewShell(ctx, r.options.Run, r.options.CommandTimeout, r.out.CommandOutput)
		defer shell.Stop()
		command = shell
	}
	run := r.wave.Start(r.client, r.owner, command, r.out.Progress)
	if err := UntilDone(ctx, func() (bool, error) { return run.Step(ctx), nil }); err != nil {
		run.Abort(ctx)
		return err
	}
	return r.conclude(run)
}

func (r *Rollout) plan(ctx context.Context) error {
	r.owners.RemoveDead(ctx)
	return Advise(r.wave.Plan(ctx, r.client, r.owner))
}

func (r *Rollout) conclude(run *wave.Run) error {
	var errs []error
	for _, err := range slices.Concat(run.Failures, run.Lost) {
		errs = append(errs, Advise(err))
	}
	if left := r.Preflight.UnderRepair; len(left) > 0 {
		errs = append(errs, fmt.Errorf("left out, as they are under repair: %s. Run this again once they are back", words.Names(left, false)))
	}
	last := Event{Done: slices.Sorted(slices.Values(run.Finished)), Remain: run.Queued()}
	switch {
	case len(run.Failures) > 0:
		last.Event = say(Halted, "Stopped at the first failure. Mend it, and run the same command again to carry on.")
	case r.options.HasCommand:
		last.Event = say(Finished, "Maintained and released %s.", words.Count(len(last.Done), "node"))
	case len(last.Done) == 0:
		last.Event = say(Finished, "No node was drained.")
	default:
		last.Event = say(Finished, `Ready for the work: %s. Afterwards, run "kubectl nodefit release" on each.`, words.Names(last.Done, true))
	}
	if len(run.Failures) == 0 && len(last.Remain) > 0 {
		errs = append(errs, fmt.Errorf("planned, but not drained: %s. They wait for %s; run this again later",
			words.Names(last.Remain, false), maintenance.DescribeWaits(run.Waits())))
	}
	if r.options.HasCommand || len(run.Failures) == 0 || r.out.Format != screen.Text {
		r.out.Print(last)
	}
	return errors.Join(errs...)
}

// UntilDone repeats a step until it is done or fails. Each step has its own time limit.
func UntilDone(ctx context.Context, step func() (done bool, err error)) error {
	for {
		if done, err := step(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(stepInterval):
		}
	}
}
