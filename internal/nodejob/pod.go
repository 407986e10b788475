package nodejob

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// logTimeout is short, since the API server waits for a kubelet that may be gone.
const logTimeout = 10 * time.Second

// Pod returns a Job's latest pod, or nil if it has none.
func (r Runner) Pod(ctx context.Context, job string) (*corev1.Pod, error) {
	pods, err := r.Client.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job})
	if err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return new(slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })), nil
}

// Log reads what one container of a pod has printed.
func (r Runner) Log(ctx context.Context, pod string, options corev1.PodLogOptions) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	return r.Client.CoreV1().Pods(r.Namespace).GetLogs(pod, &options).Do(ctx).Raw()
}

// Delete ends a Job, and removes it with its pods and their logs. It may be gone already.
func (r Runner) Delete(ctx context.Context, job string) error {
	err := r.jobs().Delete(ctx, job, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
