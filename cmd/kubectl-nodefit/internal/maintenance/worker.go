// Package maintenance takes nodes out of service and puts them back. All its
// progress is on the Nodes, so any run can carry on from another.
package maintenance

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

var errReleased = errors.New("someone has released the node meanwhile")

// A worker acts on one node.
type worker struct {
	client *cluster.Client
	out    *screen.Screen
	node   string
	// awaited is what it last said that it waits for.
	awaited string
}

func (w *worker) say(format string, args ...any) {
	w.out.Line("%s: %s", w.node, fmt.Sprintf(format, args...))
}

// waitFor says what holds the work up, when that changes.
func (w *worker) waitFor(what string) {
	if what != w.awaited {
		w.awaited = what
		w.say("waiting for %s", what)
	}
}

// plan declares the intent. The node still takes pods.
func (w *worker) plan(ctx context.Context, m fleet.Maintenance) error {
	err := w.client.EditNode(ctx, w.node, func(node *corev1.Node) {
		if _, open := fleet.MaintenanceOf(node); !open {
			m.Record(node)
		}
	})
	if err != nil {
		return err
	}
	return w.publish(ctx, m.Reason, conditions{corev1.NodeMaintenancePlanned: true})
}

// takeOut cordons and drains. It does so again for a node that is on record as
// drained, which costs little, in case someone has let pods back on.
func (w *worker) takeOut(ctx context.Context, o Options) error {
	var ours bool
	err := w.advance(ctx, func(m *fleet.Maintenance, node *corev1.Node) {
		if m.Phase == fleet.Planned || !node.Spec.Unschedulable {
			m.Phase, m.Cordoned = fleet.Draining, !node.Spec.Unschedulable
		}
		node.Spec.Unschedulable, ours = true, m.Cordoned
	})
	if err != nil {
		return err
	}
	if ours {
		w.say("cordoned")
	} else {
		w.say("already cordoned by someone else")
	}
	if err := w.drain(ctx, o); err != nil {
		// Even after an interrupt, the Node must not claim that a drain goes on.
		ctx, cancel := tidyingUp(ctx)
		defer cancel()
		_ = w.publish(ctx, o.Reason, conditions{corev1.NodeDrainInProgress: false}) // the first error says more
		return err
	}
	err = w.advance(ctx, func(m *fleet.Maintenance, node *corev1.Node) {
		if m.Phase == fleet.Draining {
			m.Phase, m.BootID = fleet.Drained, bootID(fleet.Read(node))
		}
	})
	if err != nil {
		return err
	}
	err = w.publish(ctx, o.Reason, conditions{corev1.NodeDrainInProgress: false, corev1.NodeDrained: true, corev1.NodeMaintenanceInProgress: true})
	if err == nil {
		w.say("drained")
	}
	return err
}

// bootID goes by the kubelet, which reports a reboot before the agent has started.
func bootID(n fleet.Node) string {
	if id := n.Status.NodeInfo.BootID; id != "" || n.Summary == nil {
		return id
	}
	return n.Summary.BootID
}

// tidyingUp returns a short context that outlives an interrupt.
func tidyingUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
}
