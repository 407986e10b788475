package maintenance

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	lifecycle "k8s.io/api/lifecycle/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	requester = nodeapi.Prefix + "maintain"
	// noticeTimeout is how long a controller has to take notice of a request.
	// Kubernetes 1.37 can serve the API, but has no such controller.
	noticeTimeout = 10 * time.Second
)

// A requestRound declares an EvictionRequest for each pod, and lasts for as long
// as something works on them. Pods that it leaves behind go to the next round.
type requestRound struct {
	worker *Worker
	// undeclared pods have no request yet, declared ones have one, and pending
	// ones are the declared pods that are still waited for.
	undeclared, declared, pending []*corev1.Pod
	declaredAt                    time.Time
}

func requestName(pod *corev1.Pod) string { return "nodefit-" + string(pod.UID) }

func (r *requestRound) advance(ctx context.Context) (over bool, err error) {
	switch err := r.declare(ctx); {
	case apierrors.IsNotFound(err):
		r.worker.emit(Event{Kind: RequestsNotServed})
		r.withdraw(ctx)
		return true, nil
	case err != nil:
		return false, err
	}
	if err := r.checkPending(ctx); err != nil {
		return false, err
	}
	if len(r.pending) > 0 {
		r.worker.waitFor(Wait{For: ForEvictionRequests, Names: podNames(r.pending)})
		return false, nil
	}
	r.withdraw(ctx)
	return true, nil
}

func (r *requestRound) declare(ctx context.Context) error {
	for len(r.undeclared) > 0 {
		pod := r.undeclared[0]
		_, err := r.worker.client.LifecycleV1alpha1().EvictionRequests(pod.Namespace).Create(ctx, &lifecycle.EvictionRequest{
			ObjectMeta: metav1.ObjectMeta{Name: requestName(pod)},
			Spec: lifecycle.EvictionRequestSpec{
				Target:    lifecycle.EvictionRequestTarget{Pod: &lifecycle.EvictionRequestPodReference{Name: pod.Name, UID: pod.UID}},
				Requester: requester, Intent: lifecycle.EvictionRequestIntentEviction,
			},
		}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("request the eviction of %s: %w", podName(pod), err)
		}
		r.undeclared, r.declared, r.pending = r.undeclared[1:], append(r.declared, pod), append(r.pending, pod)
		r.declaredAt = time.Now()
	}
	return nil
}

// checkPending stops waiting for the requests that have succeeded, failed or been ignored.
func (r *requestRound) checkPending(ctx context.Context) error {
	var pending []*corev1.Pod
	for _, pod := range r.pending {
		request, err := r.worker.client.LifecycleV1alpha1().EvictionRequests(pod.Namespace).Get(ctx, requestName(pod), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case meta.IsStatusConditionTrue(request.Status.Conditions, string(lifecycle.EvictionConditionTargetEvicted)):
			r.worker.emit(Event{Kind: EvictedOnRequest, Pod: podName(pod)})
		case meta.IsStatusConditionTrue(request.Status.Conditions, string(lifecycle.EvictionConditionFailed)):
			r.worker.emit(Event{Kind: RequestFailed, Pod: podName(pod)})
		case request.Status.ObservedGeneration == nil && time.Since(r.declaredAt) > noticeTimeout:
			r.worker.emit(Event{Kind: RequestIgnored, Pod: podName(pod)})
		default:
			pending = append(pending, pod)
		}
	}
	r.pending = pending
	return nil
}

// withdraw deletes the requests, even if ctx has been cancelled.
func (r *requestRound) withdraw(ctx context.Context) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	for _, pod := range r.declared {
		err := r.worker.client.LifecycleV1alpha1().EvictionRequests(pod.Namespace).Delete(ctx, requestName(pod), metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			r.worker.emit(Event{Kind: RequestNotWithdrawn, Pod: podName(pod), Error: err.Error()})
		}
	}
	r.declared = nil
}
