package maintenance

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// LocalWork is the name of work that a process of the plugin does, and that ends with it.
const LocalWork = "command"

// A Command is the operator's work on a drained node, such as a firmware update. It
// starts in two steps, with its name recorded in between, so that no attempt runs twice.
type Command interface {
	// Prepare readies the work for the record's attempt without starting it, and names
	// it. It may be called again for the same attempt.
	Prepare(ctx context.Context, node *corev1.Node, m fleet.Maintenance) (name string, err error)
	// Run starts the named work, or checks on it if it has started. It does not
	// wait for the work, and must limit the work's time itself.
	Run(ctx context.Context, node, name string) (done bool, err error)
}

// Work runs the command on a drained node, and records its success.
func (w *Worker) Work(ctx context.Context, command Command) (done bool, err error) {
	if w.work == "" {
		if w.work, err = w.beginWork(ctx, command); err != nil {
			return false, err
		}
	}
	if done, err := command.Run(ctx, w.node, w.work); err != nil || !done {
		return false, err
	}
	err = w.EditRecord(ctx, func(m *fleet.Maintenance, _ *corev1.Node) error {
		m.Phase = fleet.Worked
		return nil
	})
	return err == nil, err
}

// beginWork returns the name of this attempt's work, and prepares and records it if it has none.
func (w *Worker) beginWork(ctx context.Context, command Command) (name string, err error) {
	node, err := w.client.Node(ctx, w.node)
	if err != nil {
		return "", err
	}
	record, err := w.ownRecord(node)
	if err != nil || record.Work != "" {
		return record.Work, err
	}
	if name, err = command.Prepare(ctx, node, record); err != nil {
		return "", err
	}
	err = w.EditRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) error {
		// Record the present boot, so that a reboot from an earlier attempt does not count for this one.
		m.Work, m.BootID = name, BootID(node)
		delete(node.Annotations, nodeapi.AcceptAnnotation) // which calls off any tests that are still under way
		return requireCordon(node)
	})
	if err != nil {
		return "", err
	}
	w.emit(Event{Kind: CommandStarted, Work: name})
	return name, nil
}
