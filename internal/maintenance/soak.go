package maintenance

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
)

// Soak watches a node that is back in service, and is done if it is still as good as its
// baseline when the time is up. A failure or a reboot ends it at once, with an error.
func (w *Worker) Soak(ctx context.Context, o ReleaseOptions) (done bool, err error) {
	agents, err := fleet.ListAgents(ctx, w.client, w.node)
	if err != nil {
		return false, err
	}
	var wait *Wait
	var ended fleet.Maintenance
	err = w.editNode(ctx, func(node *corev1.Node) (err error) {
		wait, err = w.judgeSoak(fleet.Read(node), agents, o, time.Now())
		if wait == nil && err == nil {
			endMaintenance(node, o, time.Now())
			ended, _ = fleet.MaintenanceOf(node)
		}
		return err
	})
	switch {
	case err != nil:
		return false, err
	case wait != nil:
		w.waitFor(*wait)
		return false, nil
	}
	w.verification, w.ended = nil, ended
	w.emit(Event{Kind: Soaked})
	return true, nil
}

// judgeSoak returns neither a Wait nor an error if the node has passed. It starts
// the soak again if a retry has cleared its end, and so may change the Node.
func (w *Worker) judgeSoak(n fleet.Node, agents *fleet.Agents, o ReleaseOptions, now time.Time) (*Wait, error) {
	if w.verification != nil && w.verification.wasEnded(n.Node) { // by an earlier call, whose answer was lost
		return nil, nil
	}
	m, err := w.ownRecord(n.Node)
	if err != nil {
		return nil, err
	}
	if m.SoakUntil.IsZero() {
		m.SoakUntil, m.BootID = now.Add(o.Soak).UTC(), BootID(n.Node)
		m.Record(n.Node)
	}
	if BootID(n.Node) != m.BootID {
		return nil, ErrRebooted
	}
	if w.verification == nil {
		o.Patience, o.AwaitReboot = 0, false // the agent has damped a failure already
		if w.verification, err = newVerification(n.Node, o, now); err != nil {
			return nil, err
		}
	}
	wait := w.verification.waitBeforeRecheck(n, agents.Problem(n, now))
	if wait == nil {
		wait, err = w.verification.judge(n, now)
	}
	switch {
	case err != nil:
		return nil, err
	case wait == nil && now.Before(m.SoakUntil):
		return &Wait{For: ForSoak, Until: m.SoakUntil}, nil
	case wait != nil && now.After(m.SoakUntil.Add(o.Timeout)):
		return nil, timeoutError(o.Timeout, []Wait{*wait})
	}
	return wait, nil
}
