package maintenance

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Release puts the node back in service once it passes a recheck. It also calls
// off a maintenance that is only planned or half drained.
func (w *Worker) Release(ctx context.Context, o ReleaseOptions) (done bool, err error) {
	if w.verification == nil {
		node, err := w.client.Node(ctx, w.node)
		if err != nil {
			return false, err
		}
		w.verification, w.waits = newVerification(node, o, time.Now()), nil
	}
	if !w.verification.skip {
		passed, err := w.verify(ctx)
		if cluster.IsTransient(err) { // the node in maintenance may be the API server's own
			w.waitFor(Wait{For: ForAPIServer})
			err = nil
		}
		if err == nil && !passed && time.Now().After(w.verification.deadline) {
			err = &ReleaseTimeoutError{Timeout: o.Timeout, Waits: w.waits}
		}
		if !passed {
			return false, err
		}
	}
	if err := w.client.EditNodeStatus(ctx, w.node, removeConditions); err != nil {
		return false, err
	}
	var outcome Event
	if err := w.client.EditNode(ctx, w.node, func(node *corev1.Node) { outcome = endMaintenance(node, time.Now()) }); err != nil {
		return false, err
	}
	w.verification = nil
	w.emit(outcome)
	return true, nil
}

// verify reads the node, asks for a recheck when it is time to, and reports whether the node has passed it.
func (w *Worker) verify(ctx context.Context) (passed bool, err error) {
	node, err := w.client.Node(ctx, w.node)
	if apierrors.IsNotFound(err) {
		return false, errors.New("the Node has been deleted, and its maintenance with it")
	} else if err != nil {
		return false, err
	}
	agents, err := fleet.ListAgents(ctx, w.client, w.node)
	if err != nil {
		return false, err
	}
	n, v := fleet.Read(node), w.verification
	if !n.Reported() && !agents.HasPodOn(w.node) {
		return false, ErrNoAgent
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
	switch wait, err := v.judge(n, time.Now()); {
	case err != nil:
		return false, err
	case wait != nil:
		w.waitFor(*wait)
		return false, nil
	}
	_, problems := fleet.Assess(n, nil)
	w.emit(Event{Kind: ChecksPassed, Problems: slices.DeleteFunc(problems, func(p fleet.Problem) bool { return p.State == fleet.InMaintenance })})
	return true, nil
}
