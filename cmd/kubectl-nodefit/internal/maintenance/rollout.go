package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Options are the flags of "maintain".
type Options struct {
	Choice
	// Reason also tells one maintenance from another.
	Reason string
	// Again repeats Run on nodes that an earlier maintenance of the same reason has finished.
	Again          bool
	MaxUnavailable nodeapi.Limit

	Force, DeleteEmptyDirData, EvictionRequest bool
	// Timeout bounds the evictions of one node, and begins after WaitForJobs.
	Timeout, WaitForJobs time.Duration

	// Run is a shell command. With one, each node is released after it.
	Run                        string
	AwaitReboot                bool
	RunTimeout, ReleaseTimeout time.Duration
}

// A Rollout is the maintenance of some nodes.
type Rollout struct {
	Preflight Preflight

	options Options
	client  *cluster.Client
	out     *screen.Screen
	batches [][]target
	limit   int
}

// Prepare works out the order and makes the preflight. It changes nothing.
func Prepare(ctx context.Context, c *cluster.Client, out *screen.Screen, o Options) (*Rollout, error) {
	agents, err := fleet.ListAgents(ctx, c, "")
	if err != nil {
		return nil, err
	}
	var targets []target
	err = o.each(ctx, c, func(n fleet.Node) {
		record, _ := fleet.MaintenanceOf(n.Node)
		targets = append(targets, target{
			name: n.Name, zone: n.Labels[corev1.LabelTopologyZone], ready: n.KubeletReady(), cordoned: n.Spec.Unschedulable,
			unwatched: agents.Problem(n, time.Now()), record: record,
		})
	})
	if err != nil {
		return nil, err
	}
	r := &Rollout{Preflight: Preflight{Nodes: []Outlook{}}, options: o, client: c, out: out, limit: max(1, o.MaxUnavailable.Of(len(targets)))}
	var remaining []target
	for _, t := range targets {
		switch {
		case t.open() && t.record.Reason != o.Reason && o.Reason != "": // a dry run needs none
			return nil, fmt.Errorf(`%s is already in maintenance for %q. Give that --reason to carry on with it, or "kubectl nodefit release %[1]s" first`, t.name, t.record.Reason)
		case o.done(t, targets):
			r.Preflight.Done = append(r.Preflight.Done, t.name)
		default:
			remaining = append(remaining, t)
		}
	}
	r.batches = batches(remaining)
	in := inspector{Options: o, client: c, guards: newGuards(c)}
	for _, t := range slices.Concat(r.batches...) {
		outlook, err := in.inspect(ctx, t)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.name, err)
		}
		r.Preflight.Nodes = append(r.Preflight.Nodes, outlook)
	}
	return r, nil
}

// done reports whether a node has been through this maintenance. One that is
// still open on another node is surely the same. Otherwise it errs toward not
// running a command twice, and toward draining a node that someone is about to open up.
func (o Options) done(t target, all []target) bool {
	if t.record.Phase != fleet.Released || t.record.Reason != o.Reason {
		return false
	}
	return o.Run != "" && !o.Again ||
		slices.ContainsFunc(all, func(other target) bool { return other.open() && other.record.Since.Before(t.record.Since) })
}

// Execute plans every node, and then takes as many as it may.
func (r *Rollout) Execute(ctx context.Context) error {
	ordered := slices.Concat(r.batches...)
	record := fleet.Maintenance{Reason: r.options.Reason, By: r.client.User(ctx), Phase: fleet.Planned, Since: time.Now().UTC()}
	for _, t := range ordered {
		if err := r.worker(t).plan(ctx, record); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	if r.options.Run == "" {
		return r.handOver(ctx, ordered)
	}
	for _, batch := range r.batches {
		if err := r.each(ctx, batch, r.cycle); err != nil {
			r.out.Line("Stopped at the first failure. Mend it, and run the same command again to carry on.")
			return err
		}
	}
	r.out.Line("Maintained and released %s.", screen.Count(len(ordered), "node"))
	return nil
}

// handOver drains the nodes that may be out at once, and leaves the work to the user.
func (r *Rollout) handOver(ctx context.Context, ordered []target) error {
	now, later := admit(ordered, r.limit)
	if err := r.each(ctx, now, func(ctx context.Context, w *worker, _ target) error { return w.takeOut(ctx, r.options) }); err != nil {
		return err
	}
	r.out.Line(`Ready for the work: %s. Afterwards, run "kubectl nodefit release" on each.`, names(now, true))
	if len(later) > 0 {
		return fmt.Errorf("planned, but not drained: %s. At most %s of one zone may be out at a time (--max-unavailable); "+
			"run this again after each release", names(later, false), screen.Count(r.limit, "node"))
	}
	return nil
}

// cycle takes a node all the way round. Work that has succeeded is not repeated.
func (r *Rollout) cycle(ctx context.Context, w *worker, t target) error {
	o := r.options
	if t.record.Phase != fleet.Worked {
		if err := w.takeOut(ctx, o); err != nil {
			return err
		}
		// A reboot that an earlier attempt caused must not pass for this one's.
		if err := w.advance(ctx, func(m *fleet.Maintenance, node *corev1.Node) { m.BootID = bootID(fleet.Read(node)) }); err != nil {
			return err
		}
		if err := w.run(ctx, o); err != nil {
			return err
		}
		if err := w.advance(ctx, func(m *fleet.Maintenance, _ *corev1.Node) { m.Phase = fleet.Worked }); err != nil {
			return err
		}
	}
	// A probe may well fail while the node comes up, so a failure gets all the time there is.
	return w.release(ctx, ReleaseOptions{Timeout: o.ReleaseTimeout, Patience: o.ReleaseTimeout, AwaitReboot: o.AwaitReboot})
}

// each works on up to limit nodes at once. After a failure it starts no other,
// but interrupts none: a firmware update cut short is worse than one too many.
func (r *Rollout) each(ctx context.Context, targets []target, work func(context.Context, *worker, target) error) error {
	var running sync.WaitGroup
	var failed atomic.Bool
	errs := make([]error, len(targets))
	turns := make(chan struct{}, r.limit)
	for i, t := range targets {
		if turns <- struct{}{}; failed.Load() {
			break
		}
		running.Go(func() {
			if err := work(ctx, r.worker(t), t); err != nil {
				errs[i] = fmt.Errorf("%s: %w", t.name, err)
				failed.Store(true)
			}
			<-turns
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func (r *Rollout) worker(t target) *worker {
	return &worker{client: r.client, out: r.out, node: t.name}
}

func names(targets []target, all bool) string {
	var names []string
	for _, t := range targets {
		names = append(names, t.name)
	}
	return screen.Some(names, all)
}
