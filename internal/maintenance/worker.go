package maintenance

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// A Worker takes one node through one attempt at maintenance. It is not safe for concurrent use.
//
// The phase is stored on the Node. The Worker only remembers what a step needs
// between two calls, such as when its time is up. A new Worker can take over in
// any phase, and then starts that phase's step from its beginning.
type Worker struct {
	client   *cluster.Client
	node     string
	progress func(Event)

	// waits is what the last Waiting event said.
	waits []Wait
	// drain and verification are nil unless Drain or Release is under way.
	drain          *drain
	verification   *verification
	commandStarted bool
}

// NewWorker returns a Worker for a node. Its steps call progress on the caller's goroutine.
func NewWorker(c *cluster.Client, node string, progress func(Event)) *Worker {
	return &Worker{client: c, node: node, progress: progress}
}

// Plan writes the record, unless the node is in maintenance already. The node still takes pods.
func (w *Worker) Plan(ctx context.Context, m fleet.Maintenance) error {
	err := w.client.EditNode(ctx, w.node, func(node *corev1.Node) {
		if _, inProgress := fleet.MaintenanceOf(node); !inProgress {
			m.Record(node)
		}
	})
	if err != nil {
		return err
	}
	return w.setConditions(ctx, m.Reason, conditions{corev1.NodeMaintenancePlanned: true})
}

// Cordon stops new pods from coming to the node, and records whose cordon it is.
func (w *Worker) Cordon(ctx context.Context) error {
	var ours bool
	err := w.editRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) {
		cordon(m, node)
		ours = m.Cordoned
	})
	if err != nil {
		return err
	}
	if ours {
		w.emit(Event{Kind: Cordoned})
	} else {
		w.emit(Event{Kind: AlreadyCordoned})
	}
	return nil
}

// A Command is the operator's work on a drained node, such as a firmware update.
type Command interface {
	// Run starts the work, or checks on work that it has started. It may block
	// until the work ends, or return false and be called again. It must limit the
	// work's time itself.
	Run(ctx context.Context, node string) (done bool, err error)
}

// Work runs the command on a drained node, and records its success.
func (w *Worker) Work(ctx context.Context, command Command) (done bool, err error) {
	if !w.commandStarted {
		// Record the present boot, so that a reboot from an earlier attempt does not count for this one.
		if err := w.editRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) { m.BootID = bootID(node) }); err != nil {
			return false, err
		}
		w.commandStarted = true
		w.emit(Event{Kind: CommandStarted})
	}
	if done, err := command.Run(ctx, w.node); err != nil || !done {
		return false, err
	}
	err = w.editRecord(ctx, func(m *fleet.Maintenance, _ *corev1.Node) { m.Phase = fleet.Worked })
	return err == nil, err
}

func (w *Worker) emit(e Event) {
	e.Node = w.node
	w.progress(e)
}

// waitFor sends a Waiting event, unless the last one said the same.
func (w *Worker) waitFor(waits ...Wait) {
	if !reflect.DeepEqual(waits, w.waits) {
		w.waits = waits
		w.emit(Event{Kind: Waiting, Waits: waits})
	}
}
