package cleanup

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Leftovers are our entries on one Node.
type Leftovers struct {
	Node        string   `json:"node"`
	Conditions  []string `json:"conditions,omitempty"`
	Taints      []string `json:"taints,omitempty"`
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

func (l Leftovers) empty() bool {
	return len(l.Conditions)+len(l.Taints)+len(l.Labels)+len(l.Annotations) == 0
}

// leftovers finds the entries that have one of our names, or that the agent lists
// as its own. If that list cannot be read, managedFields says which labels the agent
// wrote. A feature label's name proves nothing, because other tools use the same prefix.
func leftovers(n fleet.Node, joinTaint string) Leftovers {
	var owns nodeapi.Owned
	if n.Summary != nil {
		owns = n.Summary.Owns
	} else {
		for _, entry := range n.ManagedFields {
			if entry.Manager == nodeapi.FieldManager && entry.FieldsV1 != nil {
				owns.Labels = append(owns.Labels, nodeapi.ManagedLabels(entry.FieldsV1.GetRawBytes())...)
			}
		}
	}
	l := Leftovers{Node: n.Name}
	for _, c := range n.Status.Conditions {
		if kind := string(c.Type); strings.HasPrefix(kind, nodeapi.Prefix) || slices.Contains(owns.Conditions, kind) || c.Reason == fleet.MaintenanceReason {
			l.Conditions = append(l.Conditions, kind)
		}
	}
	for _, t := range n.Spec.Taints {
		failed := strings.HasPrefix(t.Key, nodeapi.DefaultFailedPrefix) && t.Value == nodeapi.FailedValue
		if failed || isPendingTaint(t, joinTaint) || isPendingTaint(t, n.JoinTaint()) || slices.Contains(owns.Taints, t.Key) {
			l.Taints = append(l.Taints, t.Key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if isOurLabel(key) || slices.Contains(owns.Labels, key) {
			l.Labels = append(l.Labels, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n.Annotations)) {
		if isOurAnnotation(key) {
			l.Annotations = append(l.Annotations, key)
		}
	}
	return l
}

func isPendingTaint(t corev1.Taint, joinTaint string) bool {
	return t.Key == joinTaint || strings.HasPrefix(t.Key, joinTaint+"-") && t.Value == nodeapi.PendingValue
}

func isOurLabel(key string) bool {
	return key == nodeapi.TurnLabel || strings.HasPrefix(key, nodeapi.GateLabelPrefix) || strings.HasPrefix(key, nodeapi.RunPrefix)
}

func isOurAnnotation(key string) bool {
	switch key {
	case nodeapi.StateAnnotation, nodeapi.HistoryAnnotation, nodeapi.BaselineAnnotation, nodeapi.RepairAnnotation, nodeapi.RetirementAnnotation,
		nodeapi.AcceptAnnotation, nodeapi.AcceptanceAnnotation,
		nodeapi.RecheckAnnotation, nodeapi.ReselectAnnotation, nodeapi.ModeAnnotation, nodeapi.IdentifyAnnotation, fleet.MaintenanceAnnotation:
		return true
	}
	return strings.HasPrefix(key, nodeapi.AckPrefix) || strings.HasPrefix(key, nodeapi.SilencePrefix) || strings.HasPrefix(key, nodeapi.RunPrefix)
}

func (l Leftovers) removeConditions(node *corev1.Node) {
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return slices.Contains(l.Conditions, string(c.Type))
	})
}

func (l Leftovers) removeTaintsAndMetadata(node *corev1.Node) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(l.Taints, t.Key) })
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return slices.Contains(l.Labels, key) })
	maps.DeleteFunc(node.Annotations, func(key, _ string) bool { return slices.Contains(l.Annotations, key) })
}
