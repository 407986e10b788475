// Package room estimates whether evicted pods would find a place on other nodes. It goes by their
// requests, node selectors, required node affinity and tolerations. It knows nothing of affinity
// between pods, topology spread, ports, volumes, DRA claims, preemption or autoscalers.
package room

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	requests "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// A Survey is the cluster's free space at one moment. It reads the Nodes when it is first asked,
// and a node's pods only once some pod might fit there.
type Survey struct {
	client *cluster.Client
	listed bool
	hosts  []*host
}

// A host is a node that takes pods.
type host struct {
	// node has only what decides whether a pod may come.
	node        *corev1.Node
	allocatable amounts
	// free is nil until the node's pods have been counted.
	free amounts
}

// amounts are in thousandths of each resource's unit.
type amounts map[corev1.ResourceName]int64

// NewSurvey sends no request.
func NewSurvey(c *cluster.Client) *Survey { return &Survey{client: c} }

// Homeless returns the pods that would find no room outside the nodes that are leaving.
// Each pod that does find room takes it from those after it, so the largest go first.
func (s *Survey) Homeless(ctx context.Context, pods []*corev1.Pod, leaving []string) (homeless []*corev1.Pod, err error) {
	if len(pods) == 0 {
		return nil, nil
	}
	if err := s.listHosts(ctx); err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Clone(s.hosts), func(h *host) bool { return slices.Contains(leaving, h.node.Name) })
	taken := map[*host]amounts{}
	for _, pod := range slices.SortedStableFunc(slices.Values(pods), largestFirst) {
		placed, err := s.place(ctx, pod, hosts, taken)
		if err != nil {
			return nil, err
		}
		if !placed {
			homeless = append(homeless, pod)
		}
	}
	return homeless, nil
}

func (s *Survey) place(ctx context.Context, pod *corev1.Pod, hosts []*host, taken map[*host]amounts) (placed bool, err error) {
	needs, affinity := needsOf(pod), nodeaffinity.GetRequiredNodeAffinity(pod)
	for _, h := range hosts {
		matches, _ := affinity.Match(h.node) // an affinity that cannot be read matches nothing, as in the scheduler
		if !matches || h.repels(pod) || !h.allocatable.covers(needs) {
			continue
		}
		if err := s.countPods(ctx, h); err != nil {
			return false, err
		}
		if all := needs.plus(taken[h], 1); h.free.covers(all) {
			taken[h] = all
			return true, nil
		}
	}
	return false, nil
}

func (s *Survey) listHosts(ctx context.Context) error {
	if s.listed {
		return nil
	}
	s.hosts = nil
	_, err := s.client.EachNode(ctx, "", func(node *corev1.Node) {
		if !node.Spec.Unschedulable && (fleet.Node{Node: node}).KubeletReady() {
			slim := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: corev1.NodeSpec{Taints: node.Spec.Taints}}
			s.hosts = append(s.hosts, &host{node: slim, allocatable: amountsOf(node.Status.Allocatable)})
		}
	})
	s.listed = err == nil
	return err
}

func (s *Survey) countPods(ctx context.Context, h *host) error {
	if h.free != nil {
		return nil
	}
	free := h.allocatable
	unfinished := metav1.ListOptions{FieldSelector: "spec.nodeName=" + h.node.Name + ",status.phase!=Succeeded,status.phase!=Failed"}
	_, err := cluster.Each(ctx, s.client.CoreV1().Pods("").List, unfinished, func(pod *corev1.Pod) { free = free.plus(needsOf(pod), -1) })
	if err == nil {
		h.free = free
	}
	return err
}

func (h *host) repels(pod *corev1.Pod) bool {
	return slices.ContainsFunc(h.node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !fleet.Tolerates(pod.Spec.Tolerations, t)
	})
}

func needsOf(pod *corev1.Pod) amounts {
	needs := requests.PodRequests(pod, requests.PodResourcesOptions{})
	needs[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return amountsOf(needs)
}

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		a[name] = quantity.MilliValue()
	}
	return a
}

func largestFirst(a, b *corev1.Pod) int {
	size := func(pod *corev1.Pod) []int64 {
		needs := needsOf(pod)
		return []int64{needs[corev1.ResourceMemory], needs[corev1.ResourceCPU]}
	}
	return slices.Compare(size(b), size(a))
}

// plus returns a + times × other.
func (a amounts) plus(other amounts, times int64) amounts {
	sum := maps.Clone(a)
	for name, amount := range other {
		sum[name] += times * amount
	}
	return sum
}

func (a amounts) covers(needs amounts) bool {
	for name, amount := range needs {
		if amount > 0 && a[name] < amount {
			return false
		}
	}
	return true
}
