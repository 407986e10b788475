package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// parallelSteps is how many nodes send their requests at the same time.
const parallelSteps = 16

// echoes are the warnings by which firmware tells, after the reboot, of the very fault that was repaired.
var echoes = []string{"HardwareErrorBeforeBoot", "MemoryErrorBeforeBoot"}

// takeUp finds the repairs that an earlier leader began, or that have gone on to their next step.
func (r *reconciler) takeUp(ctx context.Context, s *survey) {
	for _, v := range s.nodes {
		if v.isUnderRepair() && r.passes[v.Name] == nil {
			logError(ctx, v.Name, "carry on with a repair", r.resume(ctx, v.Name))
		}
	}
}

func (r *reconciler) resume(ctx context.Context, name string) error {
	node, err := r.live.Node(ctx, name)
	if err != nil {
		return err
	}
	switch v := view(node); {
	case !v.isUnderRepair():
	case v.record.Phase == fleet.Planned: // it never had its turn, so it is decided afresh
		return r.worker(name).CallOff(ctx)
	default:
		r.passes[name] = r.newPass(r.worker(name), v.repairs.Step)
	}
	return nil
}

// reasonOf is the reason of a repair's maintenance, in its record and its conditions.
func reasonOf(step fleet.RepairStep) string { return "repair of " + nameFault(step.Reason, step.Probe) }

func (r *reconciler) newPass(w *maintenance.Worker, step fleet.RepairStep) *maintenance.Pass {
	c := r.config
	pass := &maintenance.Pass{
		Worker: w,
		Options: maintenance.Options{
			Reason: reasonOf(step), Timeout: c.Drain.Timeout, WaitForJobs: c.Drain.WaitForJobs,
			Force: c.Drain.Force, DeleteEmptyDirData: c.Drain.DeleteEmptyDirData,
		},
		Release: maintenance.ReleaseOptions{
			Timeout: c.ReleaseTimeout, Patience: c.Patience, ChangePatience: c.Patience, AwaitReboot: step.Action == reboot, Expect: echoes,
		},
	}
	if step.Action != "" {
		pass.Command = &repairJob{runner: r.jobRunner(step), worker: w, step: step, patience: c.Patience}
	}
	return pass
}

// advance takes every repair as far as it can go now, and reports whether any pass has ended.
func (r *reconciler) advance(ctx context.Context) (anyEnded bool) {
	ended := make(chan string, len(r.passes))
	var group errgroup.Group
	group.SetLimit(parallelSteps)
	for node, pass := range r.passes {
		group.Go(func() error {
			if done, err := pass.Advance(ctx); (done || err != nil) && ctx.Err() == nil {
				// If this cannot be written, the next round takes the node up again, and finds the same.
				logError(ctx, node, "record how a repair has ended", r.settle(ctx, node, pass, err))
				ended <- node
			}
			return nil
		})
	}
	_ = group.Wait()
	close(ended)
	for node := range ended {
		delete(r.passes, node)
		delete(r.memos, node)
		anyEnded = true
	}
	return anyEnded
}

func (r *reconciler) settle(ctx context.Context, node string, pass *maintenance.Pass, failure error) error {
	job, hasJob := pass.Command.(*repairJob)
	switch {
	case maintenance.IsLost(failure):
		events.Normal(ctx, r.live, node, "RepairEnded", failure.Error())
		return nil
	case failure == nil && hasJob:
		attempts.WithLabelValues(job.step.Action, "mended").Inc()
		events.Normal(ctx, r.live, node, "Repaired", fmt.Sprintf("the %s Job has mended %s, and the node is back in service", job.step.Action, job.step.Reason))
		return nil
	}
	var repairs fleet.Repairs
	var handedOver, attempted bool
	err := pass.Worker.EditRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) error {
		attempted = m.Work != ""
		repairs = r.config.afterPass(m, node, failure, time.Now())
		handedOver = m.Failure != ""
		repairs.Record(node)
		return nil
	})
	if err != nil {
		return err
	}
	if attempted && hasJob && (!handedOver || repairs.Ticket.RepairFailed) {
		attempts.WithLabelValues(job.step.Action, "failed").Inc()
	}
	if handedOver {
		events.Warning(ctx, r.live, node, "HandedOver", "the node stays cordoned, for a person: "+repairs.Ticket.Why)
	} else {
		events.Warning(ctx, r.live, node, "RepairFailed", fmt.Sprintf("trying the %s Job next: %v", repairs.Step.Action, failure))
	}
	return nil
}

// afterPass readies the record for the next step, or hands the node over. failure is nil if the node was only to be drained, and has been.
func (c Config) afterPass(m *fleet.Maintenance, node *corev1.Node, failure error, now time.Time) fleet.Repairs {
	repairs := fleet.RepairsOf(node)
	step := repairs.Step
	// Tests that cannot be run say nothing against the repair, so they lead to no further step and no stop.
	_, untested := errors.AsType[*maintenance.UntestedError](failure)
	if jobRan := m.Work != "" && len(repairs.Attempts) > 0; jobRan && failure != nil && !untested {
		repairs.Attempts[len(repairs.Attempts)-1].Failure = nodeapi.Clean(failure.Error())
		if next := c.decideAfterFailure(fleet.Read(node), repairs, now); next.ticket == nil && node.Spec.Unschedulable {
			repairs.Step, m.Phase = next.RepairStep, fleet.Drained
			m.Retry()
			return repairs
		}
		failure = fmt.Errorf("the %s Job has not mended %s: %w", step.Action, step.Reason, failure)
	}
	// A node that was only to be drained has its ticket already.
	if failure != nil || repairs.Ticket == nil {
		repairs.Ticket = &fleet.RepairTicket{Opened: now.UTC(), Probe: step.Probe, Reason: step.Reason, Why: "it needs a person", Drain: true}
	}
	if failure != nil {
		repairs.Ticket.Why, repairs.Ticket.RepairFailed = nodeapi.Clean(failure.Error()), !untested && !errors.Is(failure, maintenance.ErrUncordoned)
	}
	repairs.Ticket.HandedOver, m.Failure = true, repairs.Ticket.Why
	return repairs
}
