package scan

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// leftoverAfter is how long past its deadline a pod may still be of use to the scan that made it.
const leftoverAfter = requestTimeout

// deletePod gives no grace period, so that the pod goes even if its kubelet has. A kubelet that is there kills the container.
func (s *Scan) deletePod(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.pods().Delete(ctx, name, *metav1.NewDeleteOptions(0)); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// deletePods deletes the chosen ones of the pods that match a selector, and counts them.
func (s *Scan) deletePods(ctx context.Context, selector string, choose func(*corev1.Pod) bool) (int, error) {
	var (
		deleted  atomic.Int64
		deleting errgroup.Group
	)
	deleting.SetLimit(s.Parallel)
	_, listErr := cluster.Each(ctx, s.pods().List, metav1.ListOptions{LabelSelector: selector}, func(pod *corev1.Pod) {
		if !choose(pod) {
			return
		}
		deleting.Go(func() error {
			err := s.deletePod(ctx, pod.Name)
			if err == nil {
				deleted.Add(1)
			}
			return err
		})
	})
	if err := deleting.Wait(); err != nil {
		return int(deleted.Load()), err
	}
	return int(deleted.Load()), listErr
}

// removeOwnPods makes sure that none of this scan's pods is left, even after ctx has ended.
func (s *Scan) removeOwnPods(ctx context.Context) (err error) {
	selector := nodeapi.ScanLabel + "=" + s.id
	_ = wait.PollUntilContextTimeout(context.WithoutCancel(ctx), time.Second, requestTimeout, true, func(ctx context.Context) (bool, error) {
		_, err = s.deletePods(ctx, selector, func(*corev1.Pod) bool { return true })
		return !apierr.IsTransient(err), nil
	})
	if err != nil {
		return fmt.Errorf(`some pods may be left. They stop by themselves, and a later scan removes them, as does "kubectl delete pods -n %s -l %s": %s`,
			s.Namespace, selector, err.Error())
	}
	return nil
}

// removeLeftovers deletes the pods of scans that were killed, and returns notes for the report. A scan that
// still runs has deleted each of its pods by that pod's deadline, so only older ones count as left over.
func (s *Scan) removeLeftovers(ctx context.Context) (notes []string) {
	var young int
	deleted, err := s.deletePods(ctx, nodeapi.ScanLabel, func(pod *corev1.Pod) bool {
		seconds := pod.Spec.ActiveDeadlineSeconds
		if seconds == nil {
			return false // no scan made it
		}
		expired := s.started.Sub(pod.CreationTimestamp.Time) > time.Duration(*seconds)*time.Second+leftoverAfter
		if !expired {
			young++
		}
		return expired
	})
	if deleted > 0 {
		notes = append(notes, fmt.Sprintf("Removed %s that an earlier scan had left.", words.Count(deleted, "pod")))
	}
	if young > 0 {
		notes = append(notes, fmt.Sprintf(`Left alone: %s of another scan, which may still be running. If none is, run "kubectl delete pods -n %s -l %s".`,
			words.Count(young, "pod"), s.Namespace, nodeapi.ScanLabel))
	}
	if err != nil && ctx.Err() == nil {
		notes = append(notes, fmt.Sprintf("The pods of earlier scans could not be removed: %v.", err))
	}
	return notes
}
