package retire

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

// cordon cordons the node, and then looks at its pool again. Of two runs that retire a pool's
// last two nodes, at least one therefore sees the other's cordon. That one lifts its own.
func (r *retirement) cordon(ctx context.Context) error {
	wasCordoned := r.node.Spec.Unschedulable
	if err := r.retry(ctx, func() error { return r.worker.Cordon(ctx) }); err != nil {
		return err
	}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	pool, err := readPool(ctx, r.client, r.node, r.PoolLabel)
	if err != nil {
		return err
	}
	refusal := firstRefusal(r.poolHazards(pool))
	if refusal == nil || wasCordoned {
		return refusal
	}
	callOff := maintenance.ReleaseOptions{Force: true, Timeout: maintenance.APIPatience}
	return errors.Join(refusal, maintain.UntilDone(ctx, func() (bool, error) { return r.worker.Release(ctx, callOff) }))
}

func (r *retirement) drain(ctx context.Context) error {
	if r.MachineIsOff {
		if err := r.markOutOfService(ctx); err != nil {
			return err
		}
	}
	pass := &maintenance.Pass{Worker: r.worker, Options: r.Drain}
	defer pass.Abort(ctx)
	err := maintain.UntilDone(ctx, func() (bool, error) { return pass.Advance(ctx) })
	if refused, ok := errors.AsType[*maintenance.RefusedError](err); ok {
		return firstRefusal([]maintain.Hazard{maintain.DescribeHazard(refused.Hazard, r.Drain.Timeout)})
	}
	if _, ok := errors.AsType[*maintenance.DrainTimeoutError](err); ok {
		_ = r.refresh(ctx) // the kubelet may have died meanwhile; if this fails, only the advice is older
		return fmt.Errorf("%w. %s", err, r.adviceAfterTimeout())
	}
	return err
}

// markOutOfService adds the taint by which Kubernetes learns that a machine is off. Its
// controllers then delete the pods and detach the volumes, without waiting for the kubelet.
func (r *retirement) markOutOfService(ctx context.Context) error {
	err := r.editNode(ctx, func(_ *progress, node *corev1.Node) {
		if isSilent(node) && !fleet.Read(node).HasTaint(corev1.TaintNodeOutOfService) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
				Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.NewTime(time.Now())),
			})
		}
	})
	if err != nil {
		return err
	}
	if err := firstRefusal(r.machineHazards()); err != nil {
		return err
	}
	r.say(MarkedOutOfService, "tainted %s, so that Kubernetes deletes its pods and detaches its volumes", corev1.TaintNodeOutOfService)
	return nil
}

// isSilent reports whether the kubelet has stopped reporting. One that says "not ready" is still running.
func isSilent(node *corev1.Node) bool {
	status := fleet.Read(node).Condition(corev1.NodeReady).Status
	return status != corev1.ConditionTrue && status != corev1.ConditionFalse
}

func (r *retirement) adviceAfterTimeout() string {
	if isSilent(r.node) && !r.MachineIsOff {
		return "The kubelet has stopped reporting, so waiting longer may not help. Make sure that the machine is off, and run this again with --machine-is-off"
	}
	return fmt.Sprintf(`The node stays cordoned: run this again to carry on, or "kubectl nodefit release %s" to call it off`, r.name)
}
