package scan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/cluster"
)

// requestTimeout bounds the requests that go on after the scan's own context has ended.
const requestTimeout = 15 * time.Second

// scanNode fills in a node's result.
func (s *Scan) scanNode(ctx context.Context, node *Node, number int) {
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	found, why := s.attempt(limited, s.newPod(s.podName(number), node.Name, corev1.MountPropagationHostToContainer))
	// Where / is a private mount, as with k3d and Docker Desktop, no pod can start with that propagation.
	if why != nil && why.Reason == PodFailed && strings.Contains(why.Message, "not a shared") {
		found, why = s.attempt(limited, s.newPod(s.podName(number)+"-private", node.Name, corev1.MountPropagationNone))
	}
	switch {
	case why == nil:
		node.result = found
		s.reported.Add(1)
	case errors.Is(limited.Err(), context.Canceled):
		node.Unscanned = interrupted()
	default:
		node.Unscanned = why
	}
}

// attempt takes one pod through its life.
func (s *Scan) attempt(ctx context.Context, pod *corev1.Pod) (result, *Unscanned) {
	name := pod.Name
	// Even a create that fails may have made the pod. If this fails, removeOwnPods tries again and reports it.
	defer func() { _ = s.deletePod(context.WithoutCancel(ctx), name) }()
	pod, err := s.create(ctx, pod)
	switch {
	case apierr.IsDenied(err):
		return result{}, unscanned(PodRefused, "%v", err)
	case err != nil:
		return result{}, unscanned(RequestFailed, "create the pod: %v", err)
	}
	pod, err = s.awaitEnd(ctx, pod)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// A watch that cannot connect is as silent as a pod that does not start, so look once more.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		pod, err = s.readPod(ctx, name)
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return result{}, interrupted()
	case errors.Is(err, errDeleted):
		return result{}, unscanned(PodFailed, "%v", err)
	case err != nil:
		return result{}, unscanned(RequestFailed, "follow the pod: %v", err)
	}
	return s.outcome(ctx, pod)
}

// outcome gives the result of a pod that is over, or whose time is up.
func (s *Scan) outcome(ctx context.Context, pod *corev1.Pod) (result, *Unscanned) {
	switch state := containerState(pod); {
	case !isOver(pod), pod.Status.Reason == "DeadlineExceeded":
		return result{}, unscanned(TimedOut, "after %s, %s", s.Timeout, s.describeWait(ctx, pod))
	case state.Waiting != nil && slices.Contains(pullFailures, state.Waiting.Reason):
		return result{}, unscanned(ImageNotPulled, "%s: %s", state.Waiting.Reason, state.Waiting.Message)
	case pod.Status.Reason != "": // the kubelet has refused or evicted it
		return result{}, unscanned(PodFailed, "%s: %s", pod.Status.Reason, pod.Status.Message)
	case state.Waiting != nil:
		return result{}, unscanned(PodFailed, "%s: %s", state.Waiting.Reason, state.Waiting.Message)
	case state.Terminated == nil:
		return result{}, unscanned(PodFailed, "the pod ended before check had run")
	case !slices.Contains([]string{"Completed", "Error", ""}, state.Terminated.Reason): // such as StartError or OOMKilled
		return result{}, unscanned(PodFailed, "%s (exit code %d) %s", state.Terminated.Reason, state.Terminated.ExitCode, state.Terminated.Message)
	default:
		return s.readResult(ctx, pod.Name, int(state.Terminated.ExitCode))
	}
}

// create tries until ctx ends if the API server is busy, or if a quota is full, since the scan's other pods soon go.
func (s *Scan) create(ctx context.Context, pod *corev1.Pod) (created *corev1.Pod, err error) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		if ctx.Err() != nil {
			return true, nil
		}
		// A request that was cut short could still make the pod, after the delete has found none.
		whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		created, err = s.pods().Create(whole, pod, metav1.CreateOptions{FieldManager: cluster.FieldManager})
		if apierrors.IsAlreadyExists(err) { // an earlier try has made it, and its answer was lost
			created, err = s.readPod(whole, pod.Name)
		}
		quotaFull := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
		return !quotaFull && !apierrors.IsConflict(err) && !apierr.IsTransient(err), nil
	})
	if created == nil && err == nil {
		err = ctx.Err()
	}
	return created, err
}

// describeWait says how far a pod has come. Only Events tell of a slow pull or of a sandbox that does not start.
func (s *Scan) describeWait(ctx context.Context, pod *corev1.Pod) string {
	switch state := containerState(pod); {
	case pod.Status.StartTime == nil:
		return "the kubelet had not taken the pod"
	case state.Running != nil, state.Terminated != nil && !state.Terminated.StartedAt.IsZero():
		return "check was still running"
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	events, err := s.client.CoreV1().Events(s.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID), Limit: 50})
	if err == nil {
		// An Event's name ends in the time when it first happened, so the list is in that order.
		for _, event := range slices.Backward(events.Items) {
			if event.Reason != "DeadlineExceeded" {
				return "the pod had not started: " + event.Message
			}
		}
	}
	return "the pod had not started"
}
