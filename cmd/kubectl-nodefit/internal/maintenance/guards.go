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

// A guard is a PodDisruptionBudget, with the pods of one node whose eviction it must allow.
type guard struct {
	budget *policyv1.PodDisruptionBudget
	pods   []string
}

func (g guard) name() string {
	return "PodDisruptionBudget " + g.budget.Namespace + "/" + g.budget.Name
}

// guards lists each namespace's budgets once.
type guards struct {
	client  *cluster.Client
	budgets map[string][]*policyv1.PodDisruptionBudget
}

func newGuards(c *cluster.Client) guards {
	return guards{c, map[string][]*policyv1.PodDisruptionBudget{}}
}

// over returns the budgets that have a say in evicting some of the pods.
func (all guards) over(ctx context.Context, pods []corev1.Pod) (found []guard, err error) {
	for i := range pods {
		budgets, err := all.covering(ctx, &pods[i])
		if err != nil {
			return nil, err
		}
		for _, budget := range budgets {
			if len(budgets) == 1 && excused(&pods[i], budget) {
				continue
			}
			at := slices.IndexFunc(found, func(g guard) bool { return g.budget == budget })
			if at < 0 {
				at, found = len(found), append(found, guard{budget: budget})
			}
			found[at].pods = append(found[at].pods, podName(&pods[i]))
		}
	}
	return found, nil
}

// covering returns the budgets that the Eviction API would consult for a pod.
func (all guards) covering(ctx context.Context, pod *corev1.Pod) ([]*policyv1.PodDisruptionBudget, error) {
	if finished(pod) || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil, nil
	}
	budgets, listed := all.budgets[pod.Namespace]
	if !listed {
		list := all.client.PolicyV1().PodDisruptionBudgets(pod.Namespace).List
		if _, err := cluster.Each(ctx, list, metav1.ListOptions{}, func(b *policyv1.PodDisruptionBudget) { budgets = append(budgets, b) }); err != nil {
			return nil, err
		}
		all.budgets[pod.Namespace] = budgets
	}
	return slices.DeleteFunc(slices.Clone(budgets), func(b *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	}), nil
}

// excused reports whether a pod that is not ready may go without using the budget.
func excused(pod *corev1.Pod, b *policyv1.PodDisruptionBudget) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	satisfied := b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	return !fleet.PodReady(pod) && (satisfied || policy != nil && *policy == policyv1.AlwaysAllow)
}
