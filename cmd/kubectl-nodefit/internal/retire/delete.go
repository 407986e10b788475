package retire

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

// deleteNode deletes the Node, and waits until it is gone.
func (r *retirement) deleteNode(ctx context.Context) error {
	err := r.editNode(ctx, func(p *progress, _ *corev1.Node) { p.Deleting = true })
	if err == nil {
		err = r.retry(ctx, func() error { return r.deleteIfOurs(ctx) })
	}
	if err != nil {
		if node, readErr := r.readSameNode(ctx); node != nil || readErr != nil {
			return err
		}
	}
	if err := r.awaitDeletion(ctx); err != nil {
		return err
	}
	r.say(NodeDeleted, "the Node is deleted")
	if fleet.Read(r.node).KubeletReady() {
		r.say(KubeletStillReady, "note: the kubelet was still Ready. Unless the machine is off or wiped, it registers again when the kubelet restarts")
	}
	return nil
}

// deleteIfOurs deletes the very version of the Node that it has found to be this run's.
func (r *retirement) deleteIfOurs(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	same := &metav1.Preconditions{UID: &r.node.UID, ResourceVersion: &r.node.ResourceVersion}
	return r.client.CoreV1().Nodes().Delete(ctx, r.name, metav1.DeleteOptions{Preconditions: same})
}

func (r *retirement) awaitDeletion(ctx context.Context) error {
	deadline := time.Now().Add(r.DeleteTimeout)
	return r.repeat(ctx, func() (bool, error) {
		node, err := r.readSameNode(ctx)
		if node == nil {
			return true, err
		}
		finalizers := strings.Join(node.Finalizers, ", ")
		if time.Now().After(deadline) {
			return false, fmt.Errorf("after %s, the deleted Node is still held by its finalizers: %s. "+
				"See the log of the controller that owns them, and run this again to free the node's slots", r.DeleteTimeout, finalizers)
		}
		r.sayWaiting(maintenance.Wait{For: ForFinalizers, Names: node.Finalizers}, "the Node's finalizers: "+finalizers)
		return false, nil
	})
}

// readSameNode returns nil if the Node is gone, even if another has its name by now.
func (r *retirement) readSameNode(ctx context.Context) (*corev1.Node, error) {
	switch node, err := r.client.Node(ctx, r.name); {
	case apierrors.IsNotFound(err), err == nil && node.UID != r.node.UID:
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return node, nil
	}
}
