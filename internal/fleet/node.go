// Package fleet reads the nodes' health from what the agents have written on
// the Node objects, and decides whether each report can still be trusted.
//
// A node is "watched" while a live agent reports on it. Otherwise it has an
// AgentProblem and is "unwatched", and its last report counts for nothing.
//
// The report is the state annotation. It is "stale" if the agent's conditions,
// gate labels or taints on the same Node contradict it. Those then outrank it,
// as they stand in for one that is missing or unreadable: see [Node.Verdicts].
package fleet

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Node is a Node with its annotations decoded.
type Node struct {
	*corev1.Node
	// Summary is nil if no agent has reported, or if its report cannot be decoded.
	Summary *nodeapi.Summary
	// Unreadable says why the report cannot be decoded.
	Unreadable error

	// These are taken in Read, so that a caller may then drop the Node's large fields.
	annotations       annotationUse
	managedConditions []corev1.NodeConditionType
}

// Read decodes a Node.
func Read(node *corev1.Node) Node {
	summary, err := nodeapi.ReadSummary(node.Annotations)
	return Node{Node: node, Summary: summary, Unreadable: err, annotations: measureAnnotations(node.Annotations), managedConditions: managedConditions(node)}
}

// Reported says whether an agent has ever written here.
func (n Node) Reported() bool {
	return n.Summary != nil || n.Unreadable != nil || n.Condition(nodeapi.ReadyCondition).Type != ""
}

// Condition returns the condition of a type, or the zero value.
func (n Node) Condition(kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range n.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// KubeletReady reports whether the Node's own Ready condition is True.
func (n Node) KubeletReady() bool {
	return n.Condition(corev1.NodeReady).Status == corev1.ConditionTrue
}

// HasTaint reports whether the Node has a taint with a key.
func (n Node) HasTaint(key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// JoinTaint returns the key of the taint that a new node registers with.
func (n Node) JoinTaint() string {
	if n.Summary == nil {
		return nodeapi.DefaultPendingPrefix
	}
	return cmp.Or(n.Summary.JoinTaint, nodeapi.DefaultPendingPrefix)
}

// FailedPrefix and a gate's name make the key of its taint while it is closed.
func (n Node) FailedPrefix() string {
	if n.Summary == nil {
		return nodeapi.DefaultFailedPrefix
	}
	return cmp.Or(n.Summary.FailedPrefix, nodeapi.DefaultFailedPrefix)
}

// Features returns every feature that the probes report, even those that the config does not publish as labels.
func (n Node) Features() map[string]string {
	features := map[string]string{}
	if n.Summary != nil {
		for _, p := range n.Summary.Probes {
			maps.Copy(features, p.Features)
		}
	}
	return features
}

// A TaintState says whether the taint that a gate asks for is on the Node.
type TaintState string

const (
	Tainted TaintState = "tainted"
	// DevicesTainted means that only the faulty devices have the taint, and the node takes pods.
	DevicesTainted TaintState = "devices tainted"
	// WouldTaint means that the agent is in observe mode.
	WouldTaint TaintState = "would taint"
	// Withheld means that the agent is in enforce mode, but has not been able to taint.
	Withheld TaintState = "withheld"
)

// IsOn reports whether the taint has been added, to the Node or to its devices.
func (s TaintState) IsOn() bool { return s == Tainted || s == DevicesTainted }

// TaintState is empty for a gate that asks for no taint.
func (n Node) TaintState(g nodeapi.Gate) TaintState {
	switch {
	case g.Taint == nil:
		return ""
	case n.HasTaint(g.Taint.Key):
		return Tainted
	case g.SparesNode() && g.Devices.Tainted:
		return DevicesTainted
	case n.Summary != nil && n.Summary.Mode != nodeapi.Enforce:
		return WouldTaint
	}
	return Withheld
}

// ProbeNames lists the probes that judge this node's health. It leaves out those
// whose hardware is absent, and those that only report features.
func (n Node) ProbeNames() (names []string) {
	if n.Summary != nil {
		for _, p := range n.Summary.Probes {
			if p.Status != nodeapi.Absent && p.Condition != "" {
				names = append(names, p.Name)
			}
		}
	}
	return names
}
