package maintenance

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// protectedPods are the pods of one node that a PodDisruptionBudget must allow to be evicted.
type protectedPods struct {
	budget *policyv1.PodDisruptionBudget
	pods   []string
}

func (p protectedPods) budgetName() string { return p.budget.Namespace + "/" + p.budget.Name }

// A budgetCache lists each namespace's PodDisruptionBudgets only once.
type budgetCache struct {
	client      *cluster.Client
	byNamespace map[string][]*policyv1.PodDisruptionBudget
}

func newBudgetCache(c *cluster.Client) budgetCache {
	return budgetCache{c, map[string][]*policyv1.PodDisruptionBudget{}}
}

// groupByBudget groups pods by the budgets that protect them. It leaves out a pod that has none.
func (c budgetCache) groupByBudget(ctx context.Context, pods []*corev1.Pod) (groups []protectedPods, err error) {
	for _, pod := range pods {
		budgets, err := c.covering(ctx, pod)
		if err != nil {
			return nil, err
		}
		for _, budget := range budgets {
			if len(budgets) == 1 && exemptFromBudget(pod, budget) {
				continue
			}
			i := slices.IndexFunc(groups, func(p protectedPods) bool { return p.budget == budget })
			if i < 0 {
				i = len(groups)
				groups = append(groups, protectedPods{budget: budget})
			}
			groups[i].pods = append(groups[i].pods, podName(pod))
		}
	}
	return groups, nil
}

// covering returns the budgets that the Eviction API would consult for a pod.
func (c budgetCache) covering(ctx context.Context, pod *corev1.Pod) ([]*policyv1.PodDisruptionBudget, error) {
	if cluster.HasEnded(pod) || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil, nil
	}
	budgets, listed := c.byNamespace[pod.Namespace]
	if !listed {
		list := c.client.PolicyV1().PodDisruptionBudgets(pod.Namespace).List
		if _, err := cluster.Each(ctx, list, metav1.ListOptions{}, func(b *policyv1.PodDisruptionBudget) { budgets = append(budgets, b) }); err != nil {
			return nil, err
		}
		c.byNamespace[pod.Namespace] = budgets
	}
	return slices.DeleteFunc(slices.Clone(budgets), func(b *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	}), nil
}

// exemptFromBudget reports whether the Eviction API lets a pod go without using the budget, because it is not ready.
func exemptFromBudget(pod *corev1.Pod, b *policyv1.PodDisruptionBudget) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	satisfied := b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	return !fleet.PodReady(pod) && (satisfied || policy != nil && *policy == policyv1.AlwaysAllow)
}
