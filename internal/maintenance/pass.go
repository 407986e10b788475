package maintenance

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/fleet"
)

// APIPatience is how long the API server may be out of reach before a run fails. The node that is down may be one of its own.
const APIPatience = 5 * time.Minute

// A Pass takes a node that has had its turn through the steps that remain.
type Pass struct {
	Worker  *Worker
	Options Options
	// Command is nil if a person does the work. The pass then ends once the node is drained.
	Command Command
	Release ReleaseOptions

	// steps is nil until the record has been read.
	steps        []step
	stalledSince time.Time
}

type step func(context.Context) (done bool, err error)

// Advance does all that can be done now. After an error the pass is over, and the node stays as it is.
func (p *Pass) Advance(ctx context.Context) (done bool, err error) {
	done, err = p.advance(ctx)
	stalled := apierr.IsTransient(err) || apierrors.IsConflict(err)
	if tooLong := lasted(&p.stalledSince, stalled, APIPatience, time.Now()); stalled && !tooLong {
		if ctx.Err() == nil {
			p.Worker.waitFor(Wait{For: ForAPIServer})
		}
		return false, nil
	}
	if apierrors.IsNotFound(err) && p.nodeIsGone(ctx) {
		err = ErrDeleted
	}
	if err != nil {
		p.Abort(ctx)
	}
	return done, err
}

func (p *Pass) advance(ctx context.Context) (done bool, err error) {
	if p.steps == nil {
		record, err := p.Worker.Record(ctx)
		if err != nil {
			return false, err
		}
		p.steps = p.stepsFrom(record)
	}
	for ; len(p.steps) > 0; p.steps = p.steps[1:] {
		if done, err := p.steps[0](ctx); err != nil || !done {
			return false, err
		}
	}
	return true, nil
}

// stepsFrom drains a node again unless its work has begun. That costs little, and someone may have let pods back on.
func (p *Pass) stepsFrom(m fleet.Maintenance) []step {
	w, o := p.Worker, p.Release
	o.afterOwnWork = true
	drain := func(ctx context.Context) (bool, error) { return w.Drain(ctx, p.Options) }
	work := func(ctx context.Context) (bool, error) { return w.Work(ctx, p.Command) }
	release := func(ctx context.Context) (bool, error) { return w.Release(ctx, o) }
	soak := func(ctx context.Context) (bool, error) { return w.Soak(ctx, o) }
	soakIfBegun := func(ctx context.Context) (bool, error) {
		if w.ended.Phase != fleet.Soaking {
			return true, nil
		}
		return soak(ctx)
	}

	switch {
	case p.Command == nil:
		return []step{drain}
	case m.Phase == fleet.Soaking:
		return []step{soak}
	case m.Phase == fleet.Worked:
		return []step{release, soakIfBegun}
	case m.Work != "":
		return []step{work, release, soakIfBegun}
	}
	return []step{drain, work, release, soakIfBegun}
}

// Proved reports whether a pass that is done has shown the work to be good: see fleet.Maintenance.Proven.
func (p *Pass) Proved() bool { return p.Worker.ended.Proven }

func (p *Pass) nodeIsGone(ctx context.Context) bool {
	_, err := p.Worker.client.Node(ctx, p.Worker.node)
	return apierrors.IsNotFound(err)
}

// Abort tidies up after a drain that will not be finished. It works even if ctx has been cancelled.
func (p *Pass) Abort(ctx context.Context) {
	_ = p.Worker.AbortDrain(ctx, p.Options) // whatever ended the pass says more
}

// Waits says what held the pass up when it last had to wait.
func (p *Pass) Waits() []Wait { return p.Worker.waits }

// InDoubt reports whether the node looks worse after the work, though it has not been refused yet.
func (p *Pass) InDoubt() bool {
	return slices.ContainsFunc(p.Waits(), func(w Wait) bool { return w.For == ForPass || w.For == ForBaseline })
}
