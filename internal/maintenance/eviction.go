package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/cluster"
)

// evictionRetryDelay is the least time between two attempts to evict a pod.
const evictionRetryDelay = 2 * time.Second

// An evictionRound removes pods through the Eviction API. It never deletes a
// pod, because a PodDisruptionBudget cannot stop a deletion.
type evictionRound struct {
	worker *Worker
	// pods are those that are still on the node.
	pods []*corev1.Pod
	// accepted has the pods whose eviction the API server has accepted.
	accepted    map[types.UID]bool
	lastAttempt time.Time
}

func (r *evictionRound) advance(ctx context.Context) (over bool, err error) {
	if r.lastAttempt.IsZero() {
		if err := checkEvictionAPI(r.worker.client); err != nil {
			return false, err
		}
		return false, r.evictAll(ctx)
	}
	if err := r.refreshPods(ctx); err != nil {
		return false, err
	}
	if len(r.pods) == 0 {
		return true, nil
	}
	if time.Since(r.lastAttempt) < evictionRetryDelay {
		return false, nil
	}
	r.reportWaits(ctx)
	return false, r.evictAll(ctx)
}

// checkEvictionAPI is needed because a missing API would answer "not found", just as for a pod that has gone.
func checkEvictionAPI(c *cluster.Client) error {
	core, err := c.Discovery().ServerResourcesForGroupVersion("v1")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(core.APIResources, func(r metav1.APIResource) bool { return r.Name == "pods/eviction" }) {
		return errors.New("this cluster does not offer the Eviction API, and no pod is removed in any other way")
	}
	return nil
}

// refreshPods reads the round's pods again, and reports those that have gone.
func (r *evictionRound) refreshPods(ctx context.Context) error {
	onNode, err := r.worker.client.PodsOn(ctx, r.worker.node)
	if err != nil {
		return err
	}
	var remaining []*corev1.Pod
	for _, pod := range r.pods {
		if i := slices.IndexFunc(onNode, func(p *corev1.Pod) bool { return p.UID == pod.UID }); i >= 0 {
			remaining = append(remaining, onNode[i])
		} else {
			r.worker.emit(Event{Kind: Evicted, Pod: podName(pod)})
		}
	}
	r.pods = remaining
	return nil
}

// evictAll sends the evictions at the same time, so that a slow or failing one does not hold up the rest.
func (r *evictionRound) evictAll(ctx context.Context) error {
	accepted, errs := make([]bool, len(r.pods)), make([]error, len(r.pods))
	var requests sync.WaitGroup
	for i, pod := range r.pods {
		if !r.accepted[pod.UID] {
			requests.Go(func() { accepted[i], errs[i] = evict(ctx, r.worker.client, pod) })
		}
	}
	requests.Wait()
	for i, pod := range r.pods {
		if accepted[i] {
			r.accepted[pod.UID] = true
		}
	}
	r.lastAttempt = time.Now()
	return errors.Join(errs...)
}

// evict returns false and no error if the eviction should be tried again later.
func evict(ctx context.Context, c *cluster.Client, pod *corev1.Pod) (accepted bool, err error) {
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's replacement has the same name, and may be on another node by now.
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	// The typed client would sleep and retry whenever the answer has a Retry-After header.
	err = c.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
	_, retryLater := apierrors.SuggestsClientDelay(err)
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return true, nil
	case apierrors.IsTooManyRequests(err), retryLater: // a PodDisruptionBudget does not allow it yet, or the server is busy
	case apierrors.IsConflict(err): // the pod has been replaced or changed
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause): // the pod will go with its namespace
	default:
		return false, fmt.Errorf("evict pod %s: %w", podName(pod), err)
	}
	return false, nil
}

// reportWaits says what holds the pods up. It ignores errors, because the drain does not depend on it.
func (r *evictionRound) reportWaits(ctx context.Context) {
	protected, _ := newBudgetCache(r.worker.client).groupByBudget(ctx, r.pods)
	var waits []Wait
	for _, p := range protected {
		if p.budget.Status.DisruptionsAllowed <= 0 {
			waits = append(waits, Wait{For: ForDisruptionBudget, Budget: p.budgetName(), Names: p.pods})
		}
	}
	terminating := slices.DeleteFunc(slices.Clone(r.pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	if len(terminating) > 0 {
		waits = append(waits, Wait{For: ForTermination, Names: podNames(terminating)})
	}
	if len(waits) > 0 {
		r.worker.waitFor(waits...)
	}
}
