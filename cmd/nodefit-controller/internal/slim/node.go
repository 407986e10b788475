package slim

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/pool"
)

// Node returns what the cache keeps of a Node. Of the labels, that is the given
// ones and those that name a pool.
//
// fleet.Read can decode the result. But too little is left to tell whether
// the state annotation is stale, so ask that only of a live Node.
func Node(node *corev1.Node, labels []string) *corev1.Node {
	full := fleet.Read(node)
	kept := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion,
			Labels:      only(node.Labels, slices.Concat(pool.WellKnownLabels(), labels)),
			Annotations: only(node.Annotations, []string{nodeapi.MaintenanceAnnotation, nodeapi.RepairAnnotation}),
		},
		Spec:   corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: ourTaints(full)},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{BootID: node.Status.NodeInfo.BootID}, Conditions: conditions(full)},
	}
	if state := stateAnnotation(full); state != "" {
		metav1.SetMetaDataAnnotation(&kept.ObjectMeta, nodeapi.StateAnnotation, state)
	}
	if _, ok := node.Annotations[nodeapi.AcceptanceAnnotation]; ok {
		metav1.SetMetaDataAnnotation(&kept.ObjectMeta, nodeapi.AcceptanceAnnotation, acceptanceRecord(full.Tests()))
	}
	return kept
}

// only returns the entries that have one of the keys, or nil if there are none.
func only(all map[string]string, keys []string) (kept map[string]string) {
	for _, key := range keys {
		if value, ok := all[key]; ok {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

func ourTaints(n fleet.Node) (kept []corev1.Taint) {
	prefixes := []string{nodeapi.Prefix, n.FailedPrefix(), n.JoinTaint()}
	for _, t := range n.Spec.Taints {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) }) {
			kept = append(kept, t)
		}
	}
	return kept
}

// conditions keeps the two Ready conditions, and one that shows whether the agent has been found dead.
func conditions(n fleet.Node) (kept []corev1.NodeCondition) {
	silent, found := n.SilentCondition()
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady || c.Type == nodeapi.ReadyCondition || found && c.Type == silent.Type {
			kept = append(kept, c)
		}
	}
	return kept
}
