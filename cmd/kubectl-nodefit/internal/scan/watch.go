package scan

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/cluster"
)

var errDeleted = errors.New("someone else deleted the pod")

// The kubelet would retry after these, but a scan fails at once. It gives them as the reason that a container waits.
var (
	pullFailures  = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"}
	startFailures = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
)

// awaitEnd waits until the pod is over.
func (s *Scan) awaitEnd(ctx context.Context, pod *corev1.Pod) (_ *corev1.Pod, err error) {
	for name := pod.Name; err == nil && !isOver(pod); {
		// An API server that has restarted cannot resume a watch.
		if pod, err = s.watchUntilOver(ctx, pod); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (_ bool, err error) {
				if pod, err = s.readPod(ctx, name); apierr.IsTransient(err) {
					return false, nil
				}
				return true, err
			})
		}
	}
	return pod, err
}

func (s *Scan) watchUntilOver(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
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
			return false, errDeleted
		}
		pod = latest
		return isOver(pod), nil
	})
	return pod, err
}

// readPod uses a list, since a scan does not ask for the right to get pods. The pod has the list's
// resourceVersion, because its own may be too old to watch from.
func (s *Scan) readPod(ctx context.Context, name string) (*corev1.Pod, error) {
	list, err := s.pods().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	switch {
	case err != nil:
		return nil, err
	case len(list.Items) == 0 || list.Items[0].DeletionTimestamp != nil:
		return nil, errDeleted
	}
	pod := &list.Items[0]
	pod.ResourceVersion = list.ResourceVersion
	return pod, nil
}

// isOver reports whether check has ended or cannot start.
func isOver(pod *corev1.Pod) bool {
	state := containerState(pod)
	cannotStart := state.Waiting != nil && slices.Contains(slices.Concat(pullFailures, startFailures), state.Waiting.Reason)
	return cannotStart || state.Terminated != nil || cluster.HasEnded(pod)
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
