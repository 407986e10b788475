package maintenance

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Release puts the node back in service once it passes a recheck, and is no worse than its
// baseline. It also calls off a maintenance that is only planned or half drained.
func (w *Worker) Release(ctx context.Context, o ReleaseOptions) (done bool, err error) {
	if w.verification == nil {
		node, err := w.client.Node(ctx, w.node)
		if err != nil {
			return false, err
		}
		if w.verification, err = newVerification(node, o, time.Now()); err != nil {
			return false, err
		}
		w.waits = nil
	}
	done, err = w.tryRelease(ctx)
	if apierr.IsTransient(err) { // the node in maintenance may be the API server's own
		w.waitFor(Wait{For: ForAPIServer})
		err = nil
	}
	switch {
	case done:
		w.verification, w.waits = nil, nil
	case err == nil && time.Now().After(w.verification.deadline):
		err = timeoutError(o.Timeout, w.waits)
	}
	return done, err
}

func (w *Worker) tryRelease(ctx context.Context) (done bool, err error) {
	v := w.verification
	node, err := w.client.Node(ctx, w.node)
	if apierrors.IsNotFound(err) {
		return false, ErrDeleted
	} else if err != nil {
		return false, err
	}
	if v.wasEnded(node) { // by an earlier call, whose answer was lost
		w.ended, _ = fleet.MaintenanceOf(node)
		w.emit(Event{Kind: Released})
		return true, nil
	}
	if err := w.checkOwner(node); err != nil {
		return false, err
	}
	if !v.skip {
		if passed, err := w.verify(ctx, fleet.Read(node)); err != nil || !passed {
			return false, err
		}
	}
	if err := w.client.EditNodeStatus(ctx, w.node, func(node *corev1.Node) {
		if w.checkOwner(node) == nil {
			removeConditions(node)
		}
	}); err != nil {
		return false, err
	}
	return w.end(ctx)
}

// end judges the very version of the Node that it changes, so that no fault can slip in between.
func (w *Worker) end(ctx context.Context) (done bool, err error) {
	var outcome Event
	var ended fleet.Maintenance
	err = w.editNode(ctx, func(node *corev1.Node) error {
		if err := w.checkOwner(node); err != nil {
			return err
		}
		done = w.verification.stillPasses(fleet.Read(node))
		if done {
			outcome = endMaintenance(node, w.verification.options, time.Now())
			ended, _ = fleet.MaintenanceOf(node)
		}
		return nil
	})
	if err != nil || !done {
		return false, err
	}
	w.ended = ended
	w.emit(outcome)
	return true, nil
}

// ForecastRelease says what Release would do if the node's next report were like its last. It changes nothing.
func ForecastRelease(n fleet.Node, agents *fleet.Agents, o ReleaseOptions, now time.Time) (Event, error) {
	o.Patience, o.ChangePatience = 0, 0
	v, err := newVerification(n.Node, o, now)
	if err != nil {
		return Event{}, err
	}
	event := endMaintenance(n.DeepCopy(), o, now)
	if !v.skip {
		if !n.Reported() && !agents.HasPodOn(n.Name) {
			return Event{}, ErrNoAgent
		}
		if err := CheckCanBeTested(n, o); err != nil {
			return Event{}, err
		}
		wait := v.waitBeforeRecheck(n, agents.Problem(n, now))
		if wait == nil && v.needsTests(n) {
			wait = &Wait{For: ForTests}
		} else if wait == nil {
			wait, err = v.judge(n, now)
			event.Changes = v.changes(n)
		}
		if wait != nil {
			event = Event{Kind: Waiting, Waits: []Wait{*wait}}
		}
	}
	event.Node = n.Name
	return event, err
}

// checkOwner also accepts a node that was in no maintenance to begin with, and is only rechecked.
func (w *Worker) checkOwner(node *corev1.Node) error {
	if _, inProgress := fleet.MaintenanceOf(node); !inProgress && !w.verification.record.InProgress() {
		return nil
	}
	m, err := w.ownRecord(node)
	// A person's release acts in the owner's name, so it must notice if the owner starts on the node, or tries it again.
	if first := w.verification.record; err == nil && (m.IsOut() && !first.IsOut() || m.Attempt != first.Attempt) {
		return ErrTaken
	}
	return err
}

// verify asks for a recheck when it is time to, and reports whether the node has passed it.
func (w *Worker) verify(ctx context.Context, n fleet.Node) (passed bool, err error) {
	agents, err := fleet.ListAgents(ctx, w.client, w.node)
	if err != nil {
		return false, err
	}
	v := w.verification
	if !n.Reported() && !agents.HasPodOn(w.node) {
		return false, ErrNoAgent
	}
	if err := CheckCanBeTested(n, v.options); err != nil {
		return false, err
	}
	if wait := v.waitBeforeRecheck(n, agents.Problem(n, time.Now())); wait != nil {
		w.waitFor(*wait)
		return false, nil
	}
	if v.recheck == "" || n.Annotations[nodeapi.RecheckAnnotation] != v.recheck {
		// Ask only now: an agent ignores a recheck that was there before it first reported.
		v.recheck = w.client.RequestID(ctx)
		w.waitFor(Wait{For: ForRecheck})
		return false, w.client.Annotate(ctx, w.node, nodeapi.RecheckAnnotation, v.recheck)
	}
	if n.Summary.Recheck != v.recheck {
		return false, nil
	}
	if shown, err := w.askForTests(ctx, n); err != nil || !shown {
		return false, err
	}
	switch wait, err := v.judge(n, time.Now()); {
	case err != nil:
		return false, err
	case wait != nil:
		w.waitFor(*wait)
		return false, nil
	}
	_, problems := fleet.Assess(n, nil)
	problems = slices.DeleteFunc(problems, func(p fleet.Problem) bool { return p.State == fleet.InMaintenance })
	w.emit(Event{Kind: ChecksPassed, Problems: problems, Changes: v.changes(n)})
	return true, nil
}
