package repair

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/room"
)

var errChanged = errors.New("the node has just changed")

// tryToStart takes a node out of service, if the live objects agree with the cache. Otherwise it says what is in the way.
func (r *reconciler) tryToStart(ctx context.Context, s *survey, v nodeView) (hindrance string) {
	switch err := r.start(ctx, s, v); {
	case err == nil, errors.Is(err, errChanged), maintenance.IsLost(err):
		return ""
	default:
		return nodeapi.Clean(err.Error())
	}
}

func (r *reconciler) start(ctx context.Context, s *survey, cached nodeView) error {
	if err := r.preflight(ctx, s, cached); err != nil {
		return err
	}
	d, err := r.plan(ctx, cached)
	if err != nil {
		return err
	}
	w := r.worker(cached.Name)
	wait, err := w.TakeTurn(ctx, s.limits(cached.Node), nil)
	if err != nil {
		return err // the next round finds the node, and carries on or calls it off
	}
	if wait != nil {
		return errors.Join(errChanged, w.CallOff(ctx))
	}
	s.out[cached.Name] = cached.Labels
	r.passes[cached.Name] = r.newPass(w, d.RepairStep)
	events.Normal(ctx, r.live, cached.Name, "RepairStarted", "going to "+d.String())
	return nil
}

// preflight finds what would leave a node cordoned for nothing.
func (r *reconciler) preflight(ctx context.Context, s *survey, cached nodeView) error {
	node, err := r.live.Node(ctx, cached.Name)
	if err != nil {
		return err
	}
	agents, err := fleet.ListAgents(ctx, r.live, node.Name)
	if err != nil {
		return err
	}
	if problem := agents.Problem(fleet.Read(node), time.Now()); problem != nil {
		return errors.New("the node is unwatched: " + problem.Message)
	}
	if d := r.config.decide(cached.fault, cached.repairs, time.Now()); d.ticket == nil {
		if err := r.jobRunner(d.RepairStep).Check(ctx, fleet.ByRepair); err != nil {
			return err
		}
	}
	if !r.config.Drain.RequireRoom {
		return nil
	}
	wait, err := maintenance.CheckRoom(ctx, r.live, room.NewSurvey(r.live), node.Name, s.out)
	if wait != nil {
		return errors.New("its pods have no room on other nodes")
	}
	return err
}

// plan decides once more, on the live Node, and writes the record and the step together.
func (r *reconciler) plan(ctx context.Context, cached nodeView) (d decision, err error) {
	var changed bool
	err = r.live.EditNode(ctx, cached.Name, func(node *corev1.Node) {
		v, now := view(node), time.Now()
		sameFault := v.fault.reason == cached.fault.reason && v.fault.tainted && slices.Equal(v.fault.subjects, cached.fault.subjects)
		if changed = !sameFault || !r.isCandidate(v) || node.Spec.Unschedulable; changed {
			return
		}
		d = r.config.decide(v.fault, v.repairs, now)
		if changed = needsTicket(v.repairs, d); changed {
			return
		}
		record := fleet.Maintenance{Reason: reasonOf(d.RepairStep), By: nodeapi.ControllerName, Phase: fleet.Planned, Since: now.UTC(), Owner: owner}
		if v.record.Phase == fleet.Released && v.record.Owner != owner {
			record.Earlier = &v.record
		}
		record.Record(node)
		v.repairs.Step, v.repairs.Attempts = d.RepairStep, v.repairs.Since(now.Add(-r.config.Remember))
		v.repairs.Record(node)
	})
	if err == nil && changed {
		err = errChanged
	}
	return d, err
}
