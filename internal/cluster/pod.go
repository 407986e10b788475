package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodsOn lists the pods that are bound to a node, in every namespace.
func (c *Client) PodsOn(ctx context.Context, node string) (pods []*corev1.Pod, err error) {
	options := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}
	_, err = Each(ctx, c.CoreV1().Pods("").List, options, func(pod *corev1.Pod) { pods = append(pods, pod) })
	return pods, err
}

// HasEnded reports whether a pod has succeeded or failed, and so runs nothing.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
