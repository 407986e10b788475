package wave

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/room"
)

const (
	// lookInterval is the least pause after a look that started no node.
	lookInterval = time.Second
	// lookShare keeps the looks, which are slow in a large cluster, to about a tenth of the time.
	lookShare = 10
	// maxRoomChecks is how many nodes one look may pass over for lack of room.
	maxRoomChecks = 25
)

// A line is what the run knows of the wait for the next node's turn.
type line struct {
	waits           []maintenance.Wait
	since, nextLook time.Time
	// unsure is set if a request for a turn got no answer, so that a queued node may be out.
	unsure bool
}

func (l *line) reset() { *l = line{unsure: l.unsure} }

// admit starts the nodes whose turn it is.
func (r *Run) admit(ctx context.Context) {
	start := time.Now()
	if start.Before(r.line.nextLook) {
		return
	}
	wait, err := r.look(ctx)
	switch {
	case ctx.Err() != nil:
	case apierr.IsTransient(err):
		r.waitFor(maintenance.Wait{For: maintenance.ForAPIServer})
	case err != nil:
		r.Failures = append(r.Failures, err)
	case wait != nil:
		r.waitFor(*wait)
	default:
		r.line.reset()
	}
	if len(r.line.waits) > 0 {
		r.line.nextLook = time.Now().Add(max(lookInterval, lookShare*time.Since(start)))
	}
}

// look starts as many nodes as it may. If it has to wait for something other than the run's own nodes, it returns that.
func (r *Run) look(ctx context.Context) (*maintenance.Wait, error) {
	if r.line.unsure {
		if err := r.findLostTurns(ctx); err != nil {
			return nil, err
		}
	}
	if len(r.queue) == 0 || hasBegun(r.queue[0]) || r.Hold || r.isCautious() {
		return nil, nil
	}
	if wait := maintenance.WaitForWindow(r.wave.Spec.Windows, time.Now()); wait != nil {
		return wait, nil
	}
	if !r.hasPlace() {
		return r.waitForOwnNodes(), nil
	}
	out, err := maintenance.ListOut(ctx, r.client)
	if err != nil {
		return nil, err
	}
	return r.fillPlaces(ctx, out)
}

func (r *Run) fillPlaces(ctx context.Context, out maintenance.Census) (first *maintenance.Wait, err error) {
	survey, crowded := room.NewSurvey(r.client), 0
	for _, t := range slices.Clone(r.queue) {
		if !r.hasPlace() || !r.isInZone(t) || crowded == maxRoomChecks || len(r.Failures) > 0 {
			break
		}
		wait := out.Blocks(t.Name, r.wave.limits.of(t))
		if wait == nil && r.wave.Spec.RequireRoom {
			if wait, err = maintenance.CheckRoom(ctx, r.client, survey, t.Name, out); err != nil {
				return nil, err
			} else if wait != nil {
				crowded++
			}
		}
		if wait == nil {
			if again, err := r.takeTurn(ctx, t, out); again || err != nil {
				return nil, err
			}
		}
		if first == nil {
			first = wait
		}
	}
	if first == nil && len(r.queue) > 0 {
		first = r.waitForOwnNodes()
	}
	return first, nil
}

// takeTurn starts a node, and adds it to out. It returns true if another run has claimed the same place, so that both must look again.
func (r *Run) takeTurn(ctx context.Context, t maintenance.Target, out maintenance.Census) (again bool, err error) {
	wait, err := r.worker(t.Name).TakeTurn(ctx, r.wave.limits.of(t), r.wave.Spec.Release.Expect)
	switch {
	case apierr.IsTransient(err), ctx.Err() != nil:
		r.line.unsure = true
		return false, err
	case err != nil:
		r.dequeue(t)
		r.fail(ctx, t.Name, err)
	case wait != nil:
		// Two runs that look again at the same moment would meet again.
		time.Sleep(rand.N(lookInterval / 2))
		return true, nil
	default:
		out[t.Name] = t.Labels
		r.begin(t, false)
	}
	return false, nil
}

func (r *Run) findLostTurns(ctx context.Context) error {
	out, err := maintenance.ListOut(ctx, r.client)
	if err != nil {
		return err
	}
	for _, t := range slices.Clone(r.queue) {
		if _, isOut := out[t.Name]; isOut && !hasBegun(t) {
			r.begin(t, true)
		}
	}
	r.line.unsure = false
	return nil
}

// isCautious reports whether a node under way may be about to fail the wave. One that was resumed may be why an earlier run stopped.
func (r *Run) isCautious() bool {
	return r.command != nil && slices.ContainsFunc(r.active, func(n *nodeWork) bool { return n.resumed || n.pass.InDoubt() })
}

func (r *Run) hasPlace() bool { return len(r.active)+len(r.drained) < r.places() }

// isInZone keeps all of the run's nodes that are out in one zone.
func (r *Run) isInZone(t maintenance.Target) bool {
	return !slices.ContainsFunc(r.active, func(n *nodeWork) bool { return n.Zone != t.Zone }) &&
		!slices.ContainsFunc(r.drained, func(other maintenance.Target) bool { return other.Zone != t.Zone })
}

// waitForOwnNodes is nil while the run's own nodes are on their way back by themselves.
func (r *Run) waitForOwnNodes() *maintenance.Wait {
	if len(r.active) > 0 || len(r.drained) == 0 {
		return nil
	}
	return &maintenance.Wait{For: maintenance.ForTurn, Limit: r.wave.limits.total.Name + " in one zone", Names: Names(r.drained)}
}

// waitFor reports a wait when it changes, and fails the run if it lasts too long.
func (r *Run) waitFor(wait maintenance.Wait) {
	waits, now := []maintenance.Wait{wait}, time.Now()
	if r.line.since.IsZero() || len(r.active) > 0 || wait.For == maintenance.ForWindow {
		r.line.since = now
	}
	if !reflect.DeepEqual(waits, r.line.waits) {
		r.line.waits = waits
		if r.command != nil { // otherwise the run ends, and says why
			message := "The next node waits for " + maintenance.DescribeWaits(waits) + "."
			r.progress(maintenance.Event{Kind: maintenance.Waiting, Message: message, Waits: waits}.Stamped(now))
		}
	}
	if limit := r.wave.Spec.TurnTimeout; limit > 0 && now.Sub(r.line.since) > limit {
		r.Failures = append(r.Failures, fmt.Errorf("after %s, still waiting for %s", limit, maintenance.DescribeWaits(waits)))
	}
}
