package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"nodefit.io/nodefit/internal/nodeapi"
)

// An agent writes its conditions, labels and annotation in one request, so they
// agree at every moment unless the annotation is refused. Taints follow in a
// second request.

const (
	// taintLag is how long a taint may stay after the annotation has said that its gate opened.
	taintLag = 30 * time.Second
	// littleRoom is the free space for annotations under which the agent's may not fit.
	littleRoom = 32 << 10
)

// contradiction names an entry of the Node that its annotation does not account for. It returns "" if there is none.
func (n Node) contradiction(now time.Time) string {
	for _, c := range n.probeConditions() {
		if n.outranksReport(c) {
			return fmt.Sprintf("the condition %s=%s (%s)", c.Type, c.Status, c.Reason)
		}
	}
	ready, labels := n.Condition(nodeapi.ReadyCondition), n.gateLabels()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		g, _ := n.Summary.Gate(name)
		reported, shown := cmp.Or(g.State, nodeapi.Open), labels[name]
		// A better label may only be a label that the agent cannot write, so it needs the condition's support.
		if shown != reported && (worseGateState(shown, reported) == shown || ready.Status == corev1.ConditionTrue) {
			return fmt.Sprintf("the label %s%s=%s", nodeapi.GateLabelPrefix, name, shown)
		}
	}
	anyShut := slices.ContainsFunc(n.Summary.Gates, func(g nodeapi.Gate) bool { return g.State != nodeapi.Open })
	if ready.Status == corev1.ConditionFalse && !anyShut {
		return fmt.Sprintf("the condition %s=%s (%s)", ready.Type, ready.Status, ready.Reason)
	}
	for _, t := range n.Spec.Taints {
		if n.unexplained(t, now) {
			return "the taint " + t.ToString()
		}
	}
	return ""
}

// outranksReport reports whether a probe's condition differs from the annotation, and is the one to believe.
// It is if it shows something worse, or was written later.
func (n Node) outranksReport(c corev1.NodeCondition) bool {
	shown := shownStatus(c)
	p, found := n.reportedProbe(c.Type)
	if !found {
		return shown != nodeapi.OK
	}
	// Moments in the annotation are rounded down to a second.
	reportedAt := n.Summary.Time(n.Summary.At + 1)
	switch reported := p.Status; {
	case reported == nodeapi.OK, reported == nodeapi.Absent:
		return shown != nodeapi.OK
	case reported == nodeapi.Unknown:
		return shown == nodeapi.Fail || shown != nodeapi.Unknown && c.LastHeartbeatTime.After(reportedAt)
	case shown == nodeapi.OK, shown == nodeapi.Unknown:
		return c.LastHeartbeatTime.After(reportedAt)
	case len(p.Findings) == 0, p.Findings[0].Reason == c.Reason:
		// Here shown may come from a wrong guess at the polarity, so the status must also have changed.
		return shown != reported && c.LastTransitionTime.After(reportedAt)
	}
	return shown == nodeapi.Fail && p.Status != nodeapi.Fail || c.LastHeartbeatTime.After(reportedAt)
}

// unexplained reports whether a taint is a gate's, and the annotation neither wants it nor is about to lift it.
func (n Node) unexplained(t corev1.Taint, now time.Time) bool {
	name, state, ours := n.gateOfTaint(t)
	g, _ := n.Summary.Gate(name)
	if !ours || worseGateState(g.State, state) == g.State || g.Taint != nil && g.Taint.Key == t.Key {
		return false
	}
	beingLifted := slices.Contains(n.Summary.Owns.Taints, t.Key) && now.Sub(n.Summary.Time(n.Summary.At)) < taintLag
	return !beingLifted
}

// whyNotWritten gives the likely cause of an annotation that is stale or missing.
func (n Node) whyNotWritten() string {
	switch ready := n.Condition(nodeapi.ReadyCondition); {
	case ready.Reason == "ConfigInvalid":
		return "the agent has no valid config"
	case validation.TotalAnnotationSizeLimitB-n.annotations.bytes < littleRoom:
		return fmt.Sprintf("it may not fit, since the Node's annotations take %d of %d KiB, and the largest is %s",
			n.annotations.bytes>>10, validation.TotalAnnotationSizeLimitB>>10, n.annotations.largest)
	}
	return "the API server may refuse the agent's writes, or someone else may have changed the Node"
}

// annotationUse is how much of their limit a Node's annotations take.
type annotationUse struct {
	bytes int
	// largest is a key.
	largest string
}

func measureAnnotations(annotations map[string]string) (use annotationUse) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		use.bytes += len(key) + len(annotations[key])
		if len(annotations[key]) > len(annotations[use.largest]) {
			use.largest = key
		}
	}
	return use
}
