package verdict

import (
	"maps"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// PlanWithoutConfig is the plan of an agent that has no valid config, and so measures nothing.
// It keeps the failures that are on the Node, and sets our other conditions to Unknown. It
// removes the join taint and the pending taints, because no check will ever pass to remove
// them.
func PlanWithoutConfig(node Node, heartbeat time.Duration, problem string) *Plan {
	return planKeeping(node, heartbeat, problem, func(t nodeapi.Taint) bool { return t.Value == nodeapi.FailedValue })
}

// PlanAwaitingConfig is [PlanWithoutConfig] for an agent whose config may yet come. It also keeps
// the join taint and the pending taints, so that a slow disk lets no pods onto an unchecked node.
func PlanAwaitingConfig(node Node, heartbeat time.Duration, problem string) *Plan {
	return planKeeping(node, heartbeat, problem, func(nodeapi.Taint) bool { return true })
}

// planKeeping measures nothing, and keeps those of our taints for which keep is true.
func planKeeping(node Node, heartbeat time.Duration, problem string, keep func(nodeapi.Taint) bool) *Plan {
	summary, _ := nodeapi.ReadSummary(node.Annotations)
	if summary == nil {
		summary = &nodeapi.Summary{}
	}
	plan := &Plan{NodeUID: node.UID, Labels: map[string]string{}, Heartbeat: heartbeat}

	observeOnly := nodeapi.ObserveRequested(node.Annotations)
	for _, t := range node.Taints {
		ours := t.Key == summary.JoinTaint || slices.Contains(summary.Owns.Taints, t.Key) ||
			t.Key == nodeapi.DefaultPendingPrefix || strings.HasPrefix(t.Key, nodeapi.DefaultPendingPrefix+"-") ||
			t.Value == nodeapi.FailedValue && strings.HasPrefix(t.Key, nodeapi.DefaultFailedPrefix)
		if !ours {
			continue
		}
		plan.TaintKeys = append(plan.TaintKeys, t.Key)
		if keep(t) && !observeOnly {
			plan.Taints = append(plan.Taints, PlannedTaint{Taint: t})
		}
	}

	for key, value := range node.Labels {
		if strings.HasPrefix(key, nodeapi.GateLabelPrefix) {
			if value != string(nodeapi.Pending) {
				plan.Labels[key] = value
			}
		} else if slices.Contains(summary.Owns.Labels, key) {
			plan.Labels[key] = value
		}
	}

	conditions := map[string]Condition{nodeapi.ReadyCondition: {}}
	for kind, c := range node.Conditions {
		if strings.HasPrefix(kind, nodeapi.Prefix) || slices.Contains(summary.Owns.Conditions, kind) {
			conditions[kind] = c
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(conditions)) {
		c := conditions[kind]
		if !showsFailure(summary, c) {
			c = Condition{Type: kind, Status: StatusUnknown, Reason: "ConfigInvalid", Message: nodeapi.Clean(problem)}
		}
		plan.Conditions = append(plan.Conditions, c)
	}
	return plan
}

// showsFailure reports whether a condition shows a failure. It prefers the summary, because
// for some conditions True means a problem.
func showsFailure(summary *nodeapi.Summary, c Condition) bool {
	if i := slices.IndexFunc(summary.Probes, func(p nodeapi.Probe) bool { return p.Condition != "" && p.Condition == c.Type }); i >= 0 {
		return summary.Probes[i].Status == nodeapi.Fail
	}
	if nodeapi.IsRemedyCondition(c.Type) {
		return c.Status == StatusTrue
	}
	return c.Status == StatusFalse && c.Reason != "GatePending"
}
