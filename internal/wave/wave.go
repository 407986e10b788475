package wave

import (
	"cmp"
	"context"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

// A Wave is the nodes that are maintained for one reason.
type Wave struct {
	Spec Spec
	// Targets are those that remain, in order.
	Targets []maintenance.Target
	// Done names the nodes that have been through this maintenance already.
	Done []string

	// proven counts those of Done on which the work succeeded and passed its checks.
	proven int
	limits limits
}

// New puts the targets in order.
func New(targets []maintenance.Target, s Spec) (w *Wave, err error) {
	w = &Wave{Spec: s}
	if w.limits, err = newLimits(targets, s); err != nil {
		return nil, err
	}
	for _, t := range targets {
		if alreadyDone(t, targets, s) {
			w.addDone(t)
		} else {
			w.Targets = append(w.Targets, t)
		}
	}
	w.Targets = inOrder(w.Targets)
	return w, w.limits.checkLabels(targets, s)
}

func (w *Wave) addDone(t maintenance.Target) {
	w.Done = append(w.Done, t.Name)
	if t.Record.Proven {
		w.proven++
	}
}

// Limit is how many nodes may be out of service at once.
func (w *Wave) Limit() int { return w.limits.total.Max }

// Blocks returns what the first node would wait for now: a window, or a limit that is full.
func (w *Wave) Blocks(out maintenance.Census, now time.Time) *maintenance.Wait {
	if len(w.Targets) == 0 || hasBegun(w.Targets[0]) {
		return nil
	}
	return cmp.Or(maintenance.WaitForWindow(w.Spec.Windows, now), out.Blocks(w.Targets[0].Name, w.limits.of(w.Targets[0])))
}

// LeaveRepairs drops the nodes that the controller is repairing or has given up on, and returns their names.
// A wave's reboot would hide their damage, and put them back in service.
func (w *Wave) LeaveRepairs() (left []string) {
	w.Targets = slices.DeleteFunc(w.Targets, func(t maintenance.Target) bool {
		underRepair := t.Record.InProgress() && t.Record.Owner.Kind == fleet.ByRepair
		if underRepair {
			left = append(left, t.Name)
		}
		return underRepair
	})
	return left
}

// CheckFree fails if a node is in maintenance for another reason, or belongs to a run other than
// owner that is still at work. One that the controller has given up on is anyone's. It may take some seconds.
func (w *Wave) CheckFree(ctx context.Context, owners maintenance.Owners, owner fleet.Owner) error {
	for _, t := range w.Targets {
		if m := t.Record; m.InProgress() && m.Reason != w.Spec.Reason && !m.LeftToAPerson() {
			return &maintenance.OtherMaintenanceError{Node: t.Name, Reason: m.Reason}
		}
	}
	for _, t := range w.Targets {
		if t.Record.Owner == owner {
			continue
		}
		if err := owners.Check(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// Plan marks every node as planned, and as owner's. It takes them from whoever had them when the wave was made.
func (w *Wave) Plan(ctx context.Context, c *cluster.Client, owner fleet.Owner) error {
	record := fleet.Maintenance{Reason: w.Spec.Reason, By: c.User(ctx), Since: time.Now().UTC()}
	for i, t := range w.Targets {
		plan := maintenance.Plan{Record: record, Seen: t.Record, Again: w.Spec.Again, Expect: w.Spec.Release.Expect}
		planned, err := maintenance.NewWorker(c, t.Name, owner, nil).Plan(ctx, plan)
		if err != nil {
			return &NodeError{Node: t.Name, Err: err}
		}
		w.Targets[i].Record = planned
	}
	w.Targets = inOrder(w.Targets)
	return nil
}

// A NodeError is what went wrong on one node.
type NodeError struct {
	Node string
	Err  error
}

func (e *NodeError) Error() string { return e.Node + ": " + e.Err.Error() }

func (e *NodeError) Unwrap() error { return e.Err }

// Names returns the names of some targets.
func Names(targets []maintenance.Target) (names []string) {
	for _, t := range targets {
		names = append(names, t.Name)
	}
	return names
}
