package fleet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/cluster"
)

// AgentSelector matches the agent's pods and DaemonSet, in any namespace.
const AgentSelector = "app.kubernetes.io/name=nodefit"

// Agents are the agent's pods.
type Agents struct {
	// Forbidden is set if the caller may not list pods, so that none are known.
	Forbidden bool
	// ResourceVersion is that of the list, for a watch to start from.
	ResourceVersion string
	// byNode can hold several pods for one node during a rolling update.
	byNode map[string][]agentPod
}

type agentPod struct {
	uid             types.UID
	namespace, name string
	ready           bool
}

// ListAgents finds the agent's pods on one node, or on all nodes if node is "".
func ListAgents(ctx context.Context, c *cluster.Client, node string) (*Agents, error) {
	options := metav1.ListOptions{LabelSelector: AgentSelector}
	if node != "" {
		options.FieldSelector = "spec.nodeName=" + node
	}
	a := &Agents{}
	var err error
	if a.ResourceVersion, err = cluster.Each(ctx, c.CoreV1().Pods("").List, options, a.Add); apierrors.IsForbidden(err) {
		return &Agents{Forbidden: true}, nil
	}
	return a, err
}

// Add records a pod that is new or has changed.
func (a *Agents) Add(pod *corev1.Pod) {
	a.Remove(pod)
	if cluster.HasEnded(pod) {
		return
	}
	if a.byNode == nil {
		a.byNode = map[string][]agentPod{}
	}
	a.byNode[pod.Spec.NodeName] = append(a.byNode[pod.Spec.NodeName], agentPod{pod.UID, pod.Namespace, pod.Name, PodReady(pod)})
}

// Remove forgets a pod that has been deleted.
func (a *Agents) Remove(pod *corev1.Pod) {
	if pods, ok := a.byNode[pod.Spec.NodeName]; ok {
		a.byNode[pod.Spec.NodeName] = slices.DeleteFunc(pods, func(p agentPod) bool { return p.uid == pod.UID })
	}
}

// HasPodOn reports whether a node has an agent's pod, ready or not.
func (a *Agents) HasPodOn(node string) bool { return len(a.byNode[node]) > 0 }

// PodReady reports whether a pod is ready and not being deleted.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
