package maintenance

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// listEvictable lists the pods that must leave a node. As with "kubectl drain",
// those are all but static pods and the running pods of a DaemonSet that exists.
func listEvictable(ctx context.Context, c *cluster.Client, node string) (evictable []*corev1.Pod, err error) {
	pods, err := c.PodsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
			continue
		}
		if cluster.HasEnded(pod) && pod.Labels[nodeapi.JobLabel] != "" { // its log says why an earlier attempt failed
			continue
		}
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.APIVersion == "apps/v1" && owner.Kind == "DaemonSet" && !cluster.HasEnded(pod) {
			_, err := c.AppsV1().DaemonSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
			if err == nil {
				continue
			}
			if !apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("read the DaemonSet of pod %s: %w", podName(pod), err)
			}
		}
		evictable = append(evictable, pod)
	}
	return evictable, nil
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func podNames(pods []*corev1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = podName(pod)
	}
	return names
}

func runsJob(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "Job" && !cluster.HasEnded(pod)
}

// mayComeBack reports whether a pod's replacement may be scheduled to the cordoned node.
func mayComeBack(pod *corev1.Pod) bool {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind != "DaemonSet" &&
		slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &cordon, false) })
}
