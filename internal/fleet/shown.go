package fleet

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// This file reads what a Node shows without its state annotation: the agent's
// conditions, gate labels and taints.

// healthyMessage is that of every probe that is ok, whatever its condition's polarity and reason.
const healthyMessage = "no fault found"

// managedConditions lists the conditions that the API server has recorded as the agent's.
// Nothing else marks a custom condition as ours once the annotation is gone.
func managedConditions(node *corev1.Node) (kinds []corev1.NodeConditionType) {
	for _, c := range node.Status.Conditions {
		if strings.HasPrefix(string(c.Type), nodeapi.Prefix) {
			continue
		}
		key := []byte(strconv.Quote(`k:{"type":"` + string(c.Type) + `"}`))
		if slices.ContainsFunc(node.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == nodeapi.FieldManager && e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), key)
		}) {
			kinds = append(kinds, c.Type)
		}
	}
	return kinds
}

// probeConditions returns the Node's conditions that belong to probes. It leaves out
// those that the controller has turned Unknown, since they say nothing of their probes.
func (n Node) probeConditions() (conditions []corev1.NodeCondition) {
	for _, c := range n.Status.Conditions {
		if isSilent(c) {
			continue
		}
		_, reported := n.reportedProbe(c.Type)
		ours := strings.HasPrefix(string(c.Type), nodeapi.Prefix) || slices.Contains(n.managedConditions, c.Type)
		if reported || ours && c.Type != nodeapi.ReadyCondition && !nodeapi.IsRemedyCondition(string(c.Type)) {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// reportedProbe finds a condition's probe in the annotation. If it is not there, the name is a guess.
func (n Node) reportedProbe(kind corev1.NodeConditionType) (_ nodeapi.Probe, found bool) {
	if n.Summary != nil {
		if i := slices.IndexFunc(n.Summary.Probes, func(p nodeapi.Probe) bool { return p.Condition == string(kind) }); i >= 0 {
			return n.Summary.Probes[i], true
		}
	}
	name := string(kind)
	if short, ours := strings.CutPrefix(name, nodeapi.Prefix); ours {
		name = strings.ToLower(strings.TrimSuffix(short, "Ready"))
	}
	return nodeapi.Probe{Name: name, Condition: string(kind)}, false
}

// shownStatus is the verdict that a condition shows.
//
// The Node does not say whether True or False is the problem. That matters only
// in telling a warning from a failure, and the type's name decides it: True is the
// problem, as in node-problem-detector, unless the name ends in "Ready" or "Healthy".
func shownStatus(c corev1.NodeCondition) nodeapi.Status {
	trueIsHealthy := strings.HasSuffix(string(c.Type), "Ready") || strings.HasSuffix(string(c.Type), "Healthy")
	switch {
	case c.Status == corev1.ConditionUnknown:
		return nodeapi.Unknown
	case c.Message == healthyMessage, c.Reason == "Healthy", c.Type == nodeapi.AcceptanceCondition && c.Reason == nodeapi.NotTested:
		return nodeapi.OK
	case (c.Status == corev1.ConditionTrue) != trueIsHealthy:
		return nodeapi.Fail
	case c.Message == "":
		return nodeapi.OK
	}
	return nodeapi.Warn
}

// gateInReadyMessage matches "hardware is closed (memory, nvme)".
var gateInReadyMessage = regexp.MustCompile(`([a-z0-9-]+) is (closed|pending)(?: \(([^)]*)\))?`)

// shownGates returns the gates that the labels, the Ready condition and the taints
// show. Where those differ, the worst state counts.
func (n Node) shownGates() []nodeapi.Gate {
	gates := map[string]nodeapi.Gate{}
	for name, state := range n.gateLabels() {
		gates[name] = nodeapi.Gate{Name: name, State: state}
	}
	for _, match := range gateInReadyMessage.FindAllStringSubmatch(n.Condition(nodeapi.ReadyCondition).Message, -1) {
		name := match[1]
		causes := strings.Fields(strings.ReplaceAll(match[3], ",", " "))
		gates[name] = nodeapi.Gate{Name: name, State: worseGateState(gates[name].State, nodeapi.GateState(match[2])), Causes: causes}
	}
	for _, t := range n.Spec.Taints {
		name, state, ours := n.gateOfTaint(t)
		if g := gates[name]; ours && worseGateState(g.State, state) == state {
			g.Name, g.State, g.Taint = name, state, &nodeapi.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
			gates[name] = g
		}
	}
	return slices.SortedFunc(maps.Values(gates), func(a, b nodeapi.Gate) int { return cmp.Compare(a.Name, b.Name) })
}

// gateLabels returns each gate's state by its label.
func (n Node) gateLabels() map[string]nodeapi.GateState {
	states := map[string]nodeapi.GateState{}
	for key, value := range n.Labels {
		if name, ok := strings.CutPrefix(key, nodeapi.GateLabelPrefix); ok && slices.Contains(gateStates, nodeapi.GateState(value)) {
			states[name] = nodeapi.GateState(value)
		}
	}
	return states
}

// gateOfTaint says which gate a taint belongs to, and in which state the gate holds it.
func (n Node) gateOfTaint(t corev1.Taint) (gate string, state nodeapi.GateState, ours bool) {
	switch t.Value {
	case nodeapi.FailedValue:
		gate, ours = strings.CutPrefix(t.Key, n.FailedPrefix())
		// Other tools may share a prefix of the user's own.
		_, labelled := n.Labels[nodeapi.GateLabelPrefix+gate]
		return gate, nodeapi.Closed, ours && (labelled || strings.HasPrefix(t.Key, nodeapi.Prefix))
	case nodeapi.PendingValue:
		gate, ours = strings.CutPrefix(t.Key, n.JoinTaint()+"-")
		return gate, nodeapi.Pending, ours
	}
	return "", "", false
}

// gateStates are in order, worst last.
var gateStates = []nodeapi.GateState{nodeapi.Open, nodeapi.Pending, nodeapi.Closed}

func worseGateState(a, b nodeapi.GateState) nodeapi.GateState {
	if slices.Index(gateStates, b) > slices.Index(gateStates, a) {
		return b
	}
	return a
}
