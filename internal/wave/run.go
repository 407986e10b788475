package wave

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

const (
	// parallelSteps is how many nodes send their requests at the same time.
	parallelSteps = 16
	// soakInterval is the pause between two looks at a node that is soaking.
	soakInterval = 5 * time.Second
)

// A Run works through a wave whose nodes have been planned. It is not safe for concurrent use.
type Run struct {
	// Hold keeps any further node from leaving service. Those under way are finished.
	Hold bool

	// Finished names the nodes that this run has released, or drained for a person.
	Finished []string
	// Failures stop the run. A firmware update must not be cut short, so the nodes under way are still finished.
	Failures []error
	// Lost has the nodes that someone has taken from the run.
	Lost []error

	wave     *Wave
	client   *cluster.Client
	owner    fleet.Owner
	command  maintenance.Command
	progress func(maintenance.Event)

	queue  []maintenance.Target
	active []*nodeWork
	// drained are the nodes that wait for a person, and so are still out.
	drained []maintenance.Target
	proven  int
	line    line
}

// A nodeWork is one node that is under way.
type nodeWork struct {
	maintenance.Target
	pass *maintenance.Pass
	// resumed is set if an earlier run began it.
	resumed  bool
	lastStep time.Time

	done bool
	err  error
}

// Start returns a Run, and sends no request. command is nil if a person does the work.
// progress may be called from several goroutines at once.
func (w *Wave) Start(c *cluster.Client, owner fleet.Owner, command maintenance.Command, progress func(maintenance.Event)) *Run {
	return &Run{wave: w, client: c, owner: owner, command: command, progress: progress, queue: slices.Clone(w.Targets), proven: w.proven}
}

// Step does all that can be done now, and reports whether the run is over. Call it about once a second.
func (r *Run) Step(ctx context.Context) (over bool) {
	r.advance(ctx, r.active)
	before := len(r.active)
	if len(r.Failures) == 0 && ctx.Err() == nil {
		r.resume()
		r.admit(ctx)
		r.advance(ctx, r.active[before:])
	}
	// Without a command, only a person's release can make a place.
	stuck := r.command == nil && len(r.line.waits) > 0 && r.line.waits[0].For != maintenance.ForAPIServer
	return len(r.active) == 0 && (len(r.queue) == 0 || len(r.Failures) > 0 || stuck)
}

// Abort tidies up after the drains that are under way. It works even if ctx has been cancelled.
func (r *Run) Abort(ctx context.Context) {
	for _, n := range r.active {
		n.pass.Abort(ctx)
	}
}

// Queued names the nodes that have not been started.
func (r *Run) Queued() []string { return Names(r.queue) }

// UnderWay says what each node that is under way has last reported.
func (r *Run) UnderWay() map[string]string {
	nodes := map[string]string{}
	for _, n := range r.active {
		nodes[n.Name] = n.pass.Worker.LastMessage()
	}
	return nodes
}

// Waits says what keeps the next node from starting, other than the run's own nodes.
func (r *Run) Waits() []maintenance.Wait { return r.line.waits }

func (r *Run) worker(node string) *maintenance.Worker {
	return maintenance.NewWorker(r.client, node, r.owner, r.progress)
}

// begin moves a node that has had its turn from the queue to the nodes under way.
func (r *Run) begin(t maintenance.Target, resumed bool) {
	s := r.wave.Spec
	pass := &maintenance.Pass{Worker: r.worker(t.Name), Options: s.Options, Command: r.command, Release: s.Release}
	if s.Canary > 0 && r.proven >= s.Canary {
		pass.Release.Soak = 0
	}
	r.dequeue(t)
	r.active = append(r.active, &nodeWork{Target: t, pass: pass, resumed: resumed})
}

func (r *Run) dequeue(t maintenance.Target) {
	r.queue = slices.DeleteFunc(r.queue, func(other maintenance.Target) bool { return other.Name == t.Name })
	r.line.reset()
}

// resume takes up the nodes that an earlier run began. They have their places already.
func (r *Run) resume() {
	for len(r.queue) > 0 && hasBegun(r.queue[0]) && len(r.active) < r.places() {
		r.begin(r.queue[0], true)
	}
}

// places is how many of its nodes the run may have under way at once.
func (r *Run) places() int {
	if canaries := r.wave.Spec.Canary - r.proven; canaries > 0 {
		return min(canaries, r.wave.Limit())
	}
	return r.wave.Limit()
}

func (r *Run) advance(ctx context.Context, nodes []*nodeWork) {
	var group errgroup.Group
	group.SetLimit(parallelSteps)
	for _, n := range nodes {
		if now := time.Now(); n.isDue(now) {
			n.lastStep = now
			group.Go(func() error {
				n.done, n.err = n.pass.Advance(ctx)
				return nil
			})
		}
	}
	_ = group.Wait()
	if ctx.Err() == nil { // an interruption is no node's failure
		r.active = slices.DeleteFunc(r.active, func(n *nodeWork) bool { return r.settle(ctx, n) })
	}
}

func (n *nodeWork) isDue(now time.Time) bool {
	waits := n.pass.Waits()
	soaking := len(waits) == 1 && waits[0].For == maintenance.ForSoak && now.Before(waits[0].Until)
	return !soaking || now.Sub(n.lastStep) >= soakInterval
}

// settle notes how a node has ended, and reports whether it has.
func (r *Run) settle(ctx context.Context, n *nodeWork) (ended bool) {
	switch {
	case n.err != nil:
		r.fail(ctx, n.Name, n.err)
	case !n.done:
		return false
	case r.command == nil:
		r.Finished, r.drained = append(r.Finished, n.Name), append(r.drained, n.Target)
	default:
		r.Finished = append(r.Finished, n.Name)
		if n.pass.Proved() {
			r.proven++
		}
	}
	r.line.reset()
	return true
}

// fail stops the run at a node, unless the node is merely no longer the run's.
func (r *Run) fail(ctx context.Context, node string, cause error) {
	event := maintenance.FailureOf(node, cause)
	if maintenance.IsLost(cause) {
		event.Kind, r.Lost = maintenance.Skipped, append(r.Lost, &NodeError{node, cause})
	} else {
		r.Failures = append(r.Failures, &NodeError{node, cause})
		_ = r.worker(node).Fail(ctx, cause) // without it, the next run only has to find the failure again
	}
	r.progress(event.Stamped(time.Now()))
}
