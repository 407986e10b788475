package reporter

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// A diff compares a plan with the Node. It does no I/O.
type diff struct {
	node *corev1.Node
	plan *verdict.Plan
	now  metav1.Time
	// recorded is the Node's state annotation; nil if it is missing or unreadable.
	recorded *nodeapi.Summary
	// owned lists the entries that this agent, or an earlier one, put on the Node.
	owned nodeapi.Owned
	// published holds each condition as it was when its status last matched a plan.
	published map[string]corev1.NodeCondition
}

// conditions returns the edits that make our conditions match the plan. On a
// heartbeat it also rewrites those that match, to move their lastHeartbeatTime.
func (d diff) conditions(heartbeat bool) (edits []edit) {
	for _, want := range d.plan.Conditions {
		have, exists := findCondition(d.node, want.Type)
		if exists && fromAPICondition(have) == want && !heartbeat {
			continue
		}
		next := corev1.NodeCondition{
			Type:               corev1.NodeConditionType(want.Type),
			Status:             corev1.ConditionStatus(want.Status),
			Reason:             want.Reason,
			Message:            want.Message,
			LastHeartbeatTime:  d.now,
			LastTransitionTime: d.now,
		}
		// Keep lastTransitionTime while our status is the same, even if someone
		// else has deleted or flipped the condition.
		for _, earlier := range []corev1.NodeCondition{have, d.published[want.Type]} {
			if earlier.Status == next.Status && !earlier.LastTransitionTime.IsZero() {
				next.LastTransitionTime = earlier.LastTransitionTime
				break
			}
		}
		value := fmt.Sprint(want)
		if exists && fromAPICondition(have) == want {
			// A new value each time, so that heartbeats never look like a contested edit.
			value = "heartbeat " + d.now.String()
		}
		edits = append(edits, conditionEdit(value, conditionPatch{NodeCondition: next, Reason: next.Reason, Message: next.Message}))
	}
	for _, kind := range d.staleConditions() {
		edits = append(edits, conditionEdit("", conditionPatch{NodeCondition: corev1.NodeCondition{Type: corev1.NodeConditionType(kind)}, Directive: "delete"}))
	}
	return edits
}

func conditionEdit(value string, c conditionPatch) edit {
	return edit{conditionEntry(string(c.Type)), value, func(p *patch) { p.Status.Conditions = append(p.Status.Conditions, c) }}
}

// staleConditions returns our conditions that are on the Node and not in the plan.
func (d diff) staleConditions() (kinds []string) {
	for _, c := range d.node.Status.Conditions {
		kind := string(c.Type)
		ours := strings.HasPrefix(kind, nodeapi.Prefix) || slices.Contains(d.owned.Conditions, kind)
		if ours && !slices.ContainsFunc(d.plan.Conditions, func(want verdict.Condition) bool { return want.Type == kind }) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (d diff) ownsLabel(key string) bool {
	return strings.HasPrefix(key, nodeapi.GateLabelPrefix) || slices.Contains(d.owned.Labels, key)
}

// labels returns the edits that make our labels match the plan. Conflicts are the
// planned keys that someone else has set to another value; those are left alone.
func (d diff) labels() (edits []edit, conflicts []string) {
	for _, key := range slices.Sorted(maps.Keys(d.plan.Labels)) {
		want := d.plan.Labels[key]
		switch have, exists := d.node.Labels[key]; {
		case exists && have == want:
		case exists && !d.ownsLabel(key):
			conflicts = append(conflicts, key)
		default:
			edits = append(edits, edit{labelEntry(key), "=" + want, func(p *patch) {
				p.Metadata.Labels[key] = &want
				if !d.ownsLabel(key) {
					p.requireUnchanged() // someone else may be setting this label right now
				}
			}})
		}
	}
	for _, key := range d.staleLabels() {
		edits = append(edits, edit{labelEntry(key), "", func(p *patch) { p.Metadata.Labels[key] = nil }})
	}
	return edits, conflicts
}

// staleLabels returns our labels that are on the Node and not in the plan.
func (d diff) staleLabels() (keys []string) {
	for key := range d.node.Labels {
		if _, wanted := d.plan.Labels[key]; !wanted && d.ownsLabel(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// taints returns the edits that add the wanted taints and remove our other ones.
// Additions come first, so that even if the edits are written one at a time, the
// Node is never untainted between an old taint and the one that replaces it.
func (d diff) taints(wanted []nodeapi.Taint) (edits []edit) {
	for _, want := range wanted {
		if slices.Equal(taintsWithKey(d.node, want.Key), []nodeapi.Taint{want}) {
			continue
		}
		taint := corev1.Taint{Key: want.Key, Value: want.Value, Effect: corev1.TaintEffect(want.Effect)}
		if taint.Effect == corev1.TaintEffectNoExecute {
			taint.TimeAdded = &d.now
		}
		edits = append(edits, edit{taintEntry(want.Key), want.String(), func(p *patch) { p.setTaint(want.Key, taint) }})
	}
	for _, key := range d.ownTaints() {
		if !slices.ContainsFunc(wanted, func(t nodeapi.Taint) bool { return t.Key == key }) {
			edits = append(edits, edit{taintEntry(key), "", func(p *patch) { p.setTaint(key) }})
		}
	}
	return edits
}

// ownTaints returns the keys of our taints that are on the Node.
func (d diff) ownTaints() (keys []string) {
	for _, t := range d.node.Spec.Taints {
		if slices.Contains(d.plan.TaintKeys, t.Key) || slices.Contains(d.owned.Taints, t.Key) {
			keys = append(keys, t.Key)
		}
	}
	return keys
}

// ownedAfter returns the entries that are ours once edits are made. An entry that
// the plan no longer wants stays in the list unless one of the edits removes it,
// or it could be left on the Node with no record that it is ours.
func (d diff) ownedAfter(edits []edit) (owned nodeapi.Owned) {
	for _, c := range d.plan.Conditions {
		owned.Conditions = append(owned.Conditions, c.Type)
	}
	for key := range d.plan.Labels {
		if _, exists := d.node.Labels[key]; !exists || d.ownsLabel(key) {
			owned.Labels = append(owned.Labels, key)
		}
	}
	for _, t := range d.plan.Taints {
		owned.Taints = append(owned.Taints, t.Key)
	}
	unedited := func(kind entryKind, keys []string) []string {
		return slices.DeleteFunc(keys, func(key string) bool {
			return slices.ContainsFunc(edits, func(e edit) bool { return e.entry == entry{kind, key} })
		})
	}
	// Never list the join taint. It may be removed only by a plan that was made
	// while it was on the Node, and such a plan has it in TaintKeys.
	taints := slices.DeleteFunc(d.ownTaints(), func(key string) bool { return key == d.plan.Summary.JoinTaint })
	owned.Conditions = merge(owned.Conditions, unedited(conditionKind, d.staleConditions()))
	owned.Labels = merge(owned.Labels, unedited(labelKind, d.staleLabels()))
	owned.Taints = merge(owned.Taints, unedited(taintKind, taints))
	return owned
}

// annotation returns the edit that writes summary to the state annotation, and what it
// would write. There is no edit if only its time would change.
func (d diff) annotation(summary nodeapi.Summary) ([]edit, summaryText, error) {
	summary, withoutTime, err := fit(summary, roomForState(d.node))
	if err != nil {
		return nil, summaryText{}, err
	}
	if d.recorded != nil {
		old := *d.recorded
		old.At = summary.At
		if text, err := json.Marshal(old); err == nil && string(text) == string(withoutTime) {
			return nil, summaryText{}, nil
		}
	}
	summary.At = nodeapi.SecondsOf(d.plan.Uptime)
	text, err := json.Marshal(summary)
	next := summaryText{string(text), &summary}
	return []edit{{annotationEntry, string(withoutTime), func(p *patch) { p.Metadata.Annotations[nodeapi.StateAnnotation] = next.text }}}, next, err
}
