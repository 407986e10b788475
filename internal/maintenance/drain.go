package maintenance

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/fleet"
)

// cleanupTimeout limits the requests that are sent even after the context is cancelled.
const cleanupTimeout = 15 * time.Second

// A drain is what Drain remembers between calls. It works in rounds: it lists
// the pods, evicts them and waits until they are gone, and then lists again.
type drain struct {
	jobsDeadline time.Time
	// deadline is zero until the wait for Jobs is over.
	deadline time.Time
	// seen has the pods of every round so far.
	seen map[types.UID]bool
	// round is nil between rounds.
	round round
	// requests is the round that uses EvictionRequests. Only the first round does.
	requests *requestRound
}

// A round removes one list of pods from the node.
type round interface {
	// advance does what can be done now, and reports whether the round is over.
	advance(ctx context.Context) (over bool, err error)
}

// Drain evicts the pods of a cordoned node, and is done when none is left that
// should go. A caller that stops calling it before then must call AbortDrain.
func (w *Worker) Drain(ctx context.Context, o Options) (done bool, err error) {
	if err := w.checkCordon(ctx); err != nil {
		return false, err
	}
	if w.drain == nil {
		w.drain = &drain{jobsDeadline: time.Now().Add(o.WaitForJobs), seen: map[types.UID]bool{}}
	}
	if w.drain.deadline.IsZero() {
		if over, err := w.checkJobs(ctx, o); err != nil || !over {
			return false, err
		}
		w.drain.deadline, w.waits = time.Now().Add(o.Timeout), nil
	}
	switch empty, err := w.removePods(ctx, o); {
	case err != nil:
		return false, err
	case empty:
		w.drain = nil
		err := w.recordDrained(ctx, o)
		return err == nil, err
	case time.Now().After(w.drain.deadline):
		return false, &DrainTimeoutError{Timeout: o.Timeout, Waits: w.waits}
	}
	return false, nil
}

// checkCordon keeps a drain from evicting pods from a node that someone has put back in service.
func (w *Worker) checkCordon(ctx context.Context) error {
	return w.EditRecord(ctx, func(_ *fleet.Maintenance, node *corev1.Node) error { return requireCordon(node) })
}

func requireCordon(node *corev1.Node) error {
	if !node.Spec.Unschedulable {
		return ErrUncordoned
	}
	return nil
}

// AbortDrain withdraws a drain's EvictionRequests, and sets DrainInProgress to
// False. The node stays cordoned. It works even if ctx has been cancelled, and
// does nothing if no drain is under way.
func (w *Worker) AbortDrain(ctx context.Context, o Options) error {
	d := w.drain
	if d == nil {
		return nil
	}
	w.drain = nil
	if d.requests != nil {
		d.requests.withdraw(ctx)
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return w.setConditions(ctx, o.Reason, conditions{corev1.NodeDrainInProgress: false})
}

func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

// checkJobs reports whether the wait for the node's Jobs is over.
func (w *Worker) checkJobs(ctx context.Context, o Options) (over bool, err error) {
	if o.WaitForJobs == 0 {
		return true, nil
	}
	pods, err := w.client.PodsOn(ctx, w.node)
	if err != nil {
		return false, err
	}
	var jobs []string
	for _, pod := range pods {
		if runsJob(pod) {
			jobs = append(jobs, pod.Namespace+"/"+metav1.GetControllerOf(pod).Name)
		}
	}
	if len(jobs) == 0 {
		return true, nil
	}
	slices.Sort(jobs)
	w.waitFor(Wait{For: ForJobs, Names: slices.Compact(jobs)})
	if time.Now().Before(w.drain.jobsDeadline) {
		return false, nil
	}
	w.emit(Event{Kind: JobsTimedOut, Message: "the Jobs have had their " + o.WaitForJobs.String()})
	return true, nil
}

// removePods advances the round that is under way. If that is over, it begins the next.
func (w *Worker) removePods(ctx context.Context, o Options) (empty bool, err error) {
	d := w.drain
	if over, err := d.advanceRound(ctx); err != nil || !over {
		return false, err
	}
	pods, err := listEvictable(ctx, w.client, w.node)
	if err != nil {
		return false, err
	}
	evict, leave := d.choosePods(pods)
	if len(evict) == 0 {
		if len(leave) > 0 {
			w.emit(Event{Kind: PodsLeftRunning, Pods: podNames(leave)})
		}
		return true, nil
	}
	if err := w.beginRound(ctx, evict, o); err != nil {
		return false, err
	}
	_, err = d.advanceRound(ctx)
	return false, err
}

func (d *drain) advanceRound(ctx context.Context) (over bool, err error) {
	if d.round != nil {
		if over, err := d.round.advance(ctx); err != nil || !over {
			return false, err
		}
		d.round = nil
	}
	return true, nil
}

// choosePods leaves the pods that tolerate the cordon and came after the first
// round. Each one's replacement could come here too, so the drain would never end.
func (d *drain) choosePods(pods []*corev1.Pod) (evict, leave []*corev1.Pod) {
	for _, pod := range pods {
		if len(d.seen) > 0 && !d.seen[pod.UID] && mayComeBack(pod) {
			leave = append(leave, pod)
		} else {
			evict = append(evict, pod)
		}
	}
	return evict, leave
}

func (w *Worker) beginRound(ctx context.Context, pods []*corev1.Pod, o Options) error {
	// Inspect has not seen a pod that arrived after it.
	for _, pod := range pods {
		for _, h := range podHazards(pod, o) {
			if h.Effect == Refuses {
				return &RefusedError{Hazard: h}
			}
		}
	}
	if err := w.setConditions(ctx, o.Reason, conditions{corev1.NodeDrainInProgress: true, corev1.NodeDrained: false}); err != nil {
		return err
	}
	w.emit(Event{Kind: Evicting, Pods: podNames(pods)})
	d := w.drain
	for _, pod := range pods {
		d.seen[pod.UID] = true
	}
	if o.EvictionRequest && d.requests == nil {
		d.requests = &requestRound{worker: w, undeclared: pods}
		d.round = d.requests
	} else {
		d.round = &evictionRound{worker: w, pods: pods, accepted: map[types.UID]bool{}}
	}
	return nil
}

func (w *Worker) recordDrained(ctx context.Context, o Options) error {
	err := w.EditRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) error {
		if m.Phase == fleet.Draining {
			m.Phase, m.BootID = fleet.Drained, BootID(node)
		}
		return nil
	})
	if err != nil {
		return err
	}
	drained := conditions{corev1.NodeDrainInProgress: false, corev1.NodeDrained: true, corev1.NodeMaintenanceInProgress: true}
	if err := w.setConditions(ctx, o.Reason, drained); err != nil {
		return err
	}
	w.emit(Event{Kind: Drained})
	return nil
}
