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
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"nodefit.io/nodefit/internal/cluster"
)

// requestTimeout bounds the requests that go on after the scan's own context has ended.
const requestTimeout = 15 * time.Second

// The kubelet would retry after these, but a scan fails at once. It gives them as the reason that a container waits.
var (
	pullFailures  = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"}
	startFailures = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
)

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
	// Even a create that fails may have made the pod. If this fails, removeOwnPods tries again and reports it.
	defer func(name string) { _ = s.deletePod(context.WithoutCancel(ctx), name) }(pod.Name)
	pod, err := s.create(ctx, pod)
	if err != nil {
		return result{}, unscanned(PodRefused, "%v", err)
	}
	pod, err = s.awaitEnd(ctx, pod)
	state := containerState(pod)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return result{}, interrupted()
	case err != nil && ctx.Err() != nil, pod.Status.Reason == "DeadlineExceeded":
		return result{}, unscanned(TimedOut, "after %s, %s", s.Timeout, s.describeWait(context.WithoutCancel(ctx), pod))
	case err != nil:
		return result{}, unscanned(PodFailed, "%v", err)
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
	}
	return s.readResult(ctx, pod.Name, int(state.Terminated.ExitCode))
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
		quotaFull := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
		return !quotaFull && !apierrors.IsConflict(err) && !cluster.IsTransient(err), nil
	})
	if created == nil && err == nil {
		err = ctx.Err()
	}
	return created, err
}

// awaitEnd waits until check has ended or cannot start. Even with an error it returns the pod as it was last seen.
func (s *Scan) awaitEnd(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	selector := "metadata.name=" + pod.Name
	source := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.FieldSelector = selector
		return s.client.Watches.CoreV1().Pods(s.Namespace).Watch(ctx, options)
	}}
	_, err := watchtools.Until(ctx, pod.ResourceVersion, source, func(event watch.Event) (bool, error) {
		latest, ok := event.Object.(*corev1.Pod)
		switch {
		case !ok:
			return false, apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted || latest.DeletionTimestamp != nil:
			return false, errors.New("someone else deleted the pod")
		}
		pod = latest
		state := containerState(pod)
		cannotStart := state.Waiting != nil && slices.Contains(slices.Concat(pullFailures, startFailures), state.Waiting.Reason)
		return cannotStart || state.Terminated != nil || cluster.HasEnded(pod), nil
	})
	return pod, err
}

// containerState is that of our own container, since admission may have added others.
func containerState(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

// describeWait says how far a pod has come. Only Events tell of a slow pull or of a sandbox that does not start.
func (s *Scan) describeWait(ctx context.Context, pod *corev1.Pod) string {
	switch state := containerState(pod); {
	case pod.Status.StartTime == nil:
		return "the kubelet had not taken the pod"
	case state.Running != nil, state.Terminated != nil && !state.Terminated.StartedAt.IsZero():
		return "check was still running"
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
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
