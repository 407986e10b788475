package maintenance

import (
	"cmp"
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// A Worker takes one node through one attempt at maintenance, for one run. It is not safe for concurrent use.
//
// The phase is stored on the Node. The Worker only remembers what a step needs
// between two calls, such as when its time is up. A new Worker can take over in
// any phase, and then starts that phase's step from its beginning.
type Worker struct {
	client   *cluster.Client
	node     string
	owner    fleet.Owner
	progress func(Event)

	// waits is what the last Waiting event said.
	waits       []Wait
	lastMessage string
	// drain and verification are nil unless Drain, Release or Soak is under way.
	drain        *drain
	verification *verification
	// work is the record's Work, once it is known.
	work string
	// ended is the record that Release or Soak has left.
	ended fleet.Maintenance
}

// NewWorker returns a Worker for a node. Its steps call progress on the caller's goroutine, unless it is nil.
func NewWorker(c *cluster.Client, node string, owner fleet.Owner, progress func(Event)) *Worker {
	return &Worker{client: c, node: node, owner: owner, progress: progress}
}

// A Plan is a run's wish to have a node.
type Plan struct {
	// Record has the reason, the user and the time.
	Record fleet.Maintenance
	// Seen is the node's record on which the run has decided that it may have the node.
	Seen fleet.Maintenance
	// Again repeats work after which the node has failed. Expect is as in ReleaseOptions.
	Again  bool
	Expect []string
}

// Plan makes the node this run's, and returns its record. A node that is in maintenance already keeps its
// progress. If another run has come since p.Seen, Plan fails with ErrTaken. The node still takes pods.
func (w *Worker) Plan(ctx context.Context, p Plan) (planned fleet.Maintenance, err error) {
	p.Record.Owner, p.Record.Phase = w.owner, fleet.Planned
	err = w.editNode(ctx, func(node *corev1.Node) error {
		present, _ := fleet.MaintenanceOf(node)
		if present.Owner != p.Seen.Owner || !present.Since.Equal(p.Seen.Since) {
			return ErrTaken
		}
		planned = adopt(present, p.Record, p.Again)
		planned.Record(node)
		expectMore(node, planned, p.Expect)
		return nil
	})
	if err != nil {
		return fleet.Maintenance{}, err
	}
	return planned, w.setConditions(ctx, planned.Reason, conditions{corev1.NodeMaintenancePlanned: true})
}

// Record reads the node's record. It fails unless this run owns the node, and has not released it.
func (w *Worker) Record(ctx context.Context) (fleet.Maintenance, error) {
	node, err := w.client.Node(ctx, w.node)
	if err != nil {
		return fleet.Maintenance{}, err
	}
	return w.ownRecord(node)
}

// Cordon cordons the node whatever the limits say, and records whose cordon it is. See TakeTurn too.
func (w *Worker) Cordon(ctx context.Context) error {
	var ours bool
	err := w.EditRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) error {
		cordon(m, node, nil)
		ours = m.Cordoned
		return nil
	})
	if err == nil {
		w.emitCordon(ours)
	}
	return err
}

func (w *Worker) emitCordon(ours bool) {
	if ours {
		w.emit(Event{Kind: Cordoned})
	} else {
		w.emit(Event{Kind: AlreadyCordoned})
	}
}

// Disown takes the node from its run, whose next write then fails. The Worker carries on, as nobody's.
func (w *Worker) Disown(ctx context.Context) error {
	err := w.EditRecord(ctx, func(m *fleet.Maintenance, _ *corev1.Node) error {
		m.Owner = fleet.Owner{}
		return nil
	})
	if err == nil {
		w.owner = fleet.Owner{}
	}
	return err
}

// CallOff ends the maintenance of a node that is only planned. It fails with ErrTaken if the node has left service.
func (w *Worker) CallOff(ctx context.Context) error {
	var outcome Event
	err := w.editNode(ctx, func(node *corev1.Node) error {
		m, err := w.ownRecord(node)
		if err == nil && m.Phase != fleet.Planned {
			return ErrTaken
		}
		outcome = endMaintenance(node, ReleaseOptions{}, time.Now())
		return err
	})
	if err != nil {
		return err
	}
	w.emit(outcome)
	return w.client.EditNodeStatus(ctx, w.node, func(node *corev1.Node) {
		if _, inProgress := fleet.MaintenanceOf(node); !inProgress {
			removeConditions(node)
		}
	})
}

// Fail records why the run has stopped at this node. It works even if ctx has been cancelled.
func (w *Worker) Fail(ctx context.Context, cause error) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return w.EditRecord(ctx, func(m *fleet.Maintenance, _ *corev1.Node) error {
		m.Fail(cause)
		return nil
	})
}

func (w *Worker) emit(e Event) {
	e.Node = w.node
	e = e.Stamped(time.Now())
	if w.lastMessage = e.Message; w.progress != nil {
		w.progress(e)
	}
}

// LastMessage is that of the last Event.
func (w *Worker) LastMessage() string { return cmp.Or(w.lastMessage, "under way") }

// waitFor sends a Waiting event, unless the last one said the same.
func (w *Worker) waitFor(waits ...Wait) {
	if !reflect.DeepEqual(waits, w.waits) {
		w.waits = waits
		w.emit(Event{Kind: Waiting, Waits: waits})
	}
}
