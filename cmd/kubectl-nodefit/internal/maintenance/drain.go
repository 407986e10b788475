package maintenance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubectl/pkg/drain"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

// retryEvery paces refused evictions, and the reports of what holds them up.
const retryEvery = 2 * time.Second

// helper picks every pod that a drain could evict. Whether it may is for hazards to say.
func helper(ctx context.Context, c *cluster.Client) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: c, ChunkSize: 250, Out: io.Discard, ErrOut: io.Discard,
		IgnoreAllDaemonSets: true, Force: true, DeleteEmptyDirData: true,
		GracePeriodSeconds: -1, EvictErrorRetryDelay: retryEvery,
	}
}

// evictable lists the pods that must leave a node.
func evictable(ctx context.Context, c *cluster.Client, node string) ([]corev1.Pod, error) {
	list, errs := helper(ctx, c).GetPodsForDeletion(node)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return list.Pods(), nil
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func runsJob(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "Job" && !finished(pod)
}

// returns reports whether a pod's replacement may be put on the cordoned node.
func returns(pod *corev1.Pod) bool {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind != "DaemonSet" &&
		slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &cordon, false) })
}

// drain evicts until the node has no pod left that should go.
func (w *worker) drain(ctx context.Context, o Options) error {
	if err := w.awaitJobs(ctx, o.WaitForJobs); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	w.awaited = "the evictions"
	err := w.evictAll(limited, o)
	if err != nil && ctx.Err() == nil && expiring(limited) {
		return fmt.Errorf("not drained after %s, waiting for %s. The node stays cordoned: run this again to carry on, "+
			`or "kubectl nodefit release %s" to call it off, with --force if the node is faulty`, o.Timeout, w.awaited, w.node)
	}
	return err
}

// expiring is true a little early, as the client refuses a request that it has no time left for.
func expiring(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline) < time.Second
}

func (w *worker) evictAll(ctx context.Context, o Options) error {
	asked := map[types.UID]bool{}
	for {
		pods, err := evictable(ctx, w.client, w.node)
		if err != nil {
			return err
		}
		// Evicting each replacement in its turn would never end.
		var returned []string
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			stays := len(asked) > 0 && !asked[pod.UID] && returns(&pod)
			if stays {
				returned = append(returned, podName(&pod))
			}
			return stays
		})
		if len(pods) == 0 {
			if len(returned) > 0 {
				w.say("note: leaving %s, which came in spite of the cordon", screen.Some(returned, false))
			}
			return nil
		}
		// A pod may have arrived since the preflight.
		for i := range pods {
			asked[pods[i].UID] = true
			for _, h := range podHazards(&pods[i], o) {
				if h.Effect == Refuses {
					return fmt.Errorf("%s %s", h.Subject, h.Message)
				}
			}
		}
		if err := w.publish(ctx, o.Reason, conditions{corev1.NodeDrainInProgress: true, corev1.NodeDrained: false}); err != nil {
			return err
		}
		w.say("evicting %s", screen.Count(len(pods), "pod"))
		if o.EvictionRequest {
			err, o.EvictionRequest = w.request(ctx, pods), false // what is left is evicted directly
		} else {
			err = w.evict(ctx, pods)
		}
		if err != nil {
			return err
		}
	}
}

func (w *worker) evict(ctx context.Context, pods []corev1.Pod) error {
	// The library would fall back on deleting, which no PodDisruptionBudget can stop.
	if api, err := drain.CheckEvictionSupport(w.client); err != nil {
		return err
	} else if api.Empty() {
		return errors.New("this cluster does not offer the Eviction API, and no pod is removed in any other way")
	}
	h := helper(ctx, w.client)
	h.OnPodDeletionOrEvictionFinished = func(pod *corev1.Pod, _ bool, err error) {
		if err == nil {
			w.say("evicted %s", podName(pod))
		}
	}
	done := make(chan error, 1)
	go func() { done <- h.DeleteOrEvictPods(pods) }()
	tick := time.NewTicker(retryEvery)
	defer tick.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-tick.C:
			w.reportHoldUps(ctx)
		}
	}
}

// reportHoldUps is only commentary, so its errors are left for the drain itself to meet.
func (w *worker) reportHoldUps(ctx context.Context) {
	pods, err := evictable(ctx, w.client, w.node)
	if err != nil {
		return
	}
	guards, _ := newGuards(w.client).over(ctx, pods)
	var holdUps, leaving []string
	for _, g := range guards {
		if g.budget.Status.DisruptionsAllowed <= 0 {
			holdUps = append(holdUps, fmt.Sprintf("%s to let %s go", g.name(), screen.Some(g.pods, false)))
		}
	}
	for i := range pods {
		if pods[i].DeletionTimestamp != nil {
			leaving = append(leaving, podName(&pods[i]))
		}
	}
	if len(leaving) > 0 {
		holdUps = append(holdUps, screen.Some(leaving, false)+" to terminate")
	}
	if len(holdUps) > 0 {
		w.waitFor(strings.Join(holdUps, ", and for "))
	}
}

func (w *worker) awaitJobs(ctx context.Context, limit time.Duration) error {
	if limit == 0 {
		return nil
	}
	err := cluster.Poll(ctx, limit, func(ctx context.Context) (bool, error) {
		var running []string
		_, err := cluster.Each(ctx, w.client.CoreV1().Pods("").List, metav1.ListOptions{FieldSelector: "spec.nodeName=" + w.node}, func(pod *corev1.Pod) {
			if runsJob(pod) {
				running = append(running, pod.Namespace+"/"+metav1.GetControllerOf(pod).Name)
			}
		})
		if slices.Sort(running); len(running) > 0 {
			w.waitFor("Jobs to finish: " + screen.Some(slices.Compact(running), false))
		}
		return len(running) == 0, err
	})
	if errors.Is(err, cluster.ErrTimeout) {
		w.say("the Jobs have had their %s", limit)
		return nil
	}
	return err
}
