package fleet

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// Verdicts returns the gates and probes to believe.
//
//   - For a watched node they are the annotation's. If that was shortened, the conditions fill its gaps.
//   - If the annotation is stale, missing or unreadable, they are what the Node's conditions,
//     gate labels and taints show, with the annotation's details wherever it still agrees.
//   - Otherwise the agent is gone, and there are none.
func (n Node) Verdicts(agentProblem *AgentProblem) *nodeapi.Summary {
	switch {
	case agentProblem == nil && n.Summary.Shortened:
		return n.withDetailsRestored()
	case agentProblem == nil:
		return n.Summary
	case n.Summary != nil && agentProblem.Stale == "":
		return &nodeapi.Summary{}
	}
	s := nodeapi.Summary{Booted: time.Unix(0, 0).UTC()}
	if n.Summary != nil {
		s = *n.Summary
		s.Gates, s.Probes = slices.Clone(s.Gates), slices.Clone(s.Probes)
	}
	for _, g := range n.shownGates() {
		correctGate(&s, g, n.Condition(nodeapi.ReadyCondition).LastTransitionTime.Time)
	}
	for _, c := range n.probeConditions() {
		if p, found := n.reportedProbe(c.Type); !found || n.outranksReport(c) {
			correctProbe(&s, p, c)
		}
	}
	return &s
}

// withDetailsRestored gives each probe that is not ok the worst finding that its condition has, if the annotation lost it.
func (n Node) withDetailsRestored() *nodeapi.Summary {
	s := *n.Summary
	s.Probes = slices.Clone(s.Probes)
	for i, p := range s.Probes {
		switch c := n.Condition(corev1.NodeConditionType(p.Condition)); {
		case p.Status == nodeapi.OK, p.Silence != nil, c.Reason == "":
		case len(p.Findings) == 0:
			s.Probes[i].Findings = []nodeapi.Finding{findingOf(c, p.Status)}
		case p.Findings[0].Message == "":
			s.Probes[i].Findings = slices.Clone(p.Findings)
			s.Probes[i].Findings[0].Message = nodeapi.Clean(c.Message)
		}
	}
	return &s
}

func findingOf(c corev1.NodeCondition, status nodeapi.Status) nodeapi.Finding {
	return nodeapi.Finding{Reason: nodeapi.Clean(c.Reason), Severity: string(status), Message: nodeapi.Clean(c.Message)}
}

func correctGate(s *nodeapi.Summary, shown nodeapi.Gate, since time.Time) {
	shown.Since = moment(s, since)
	switch i := slices.IndexFunc(s.Gates, func(g nodeapi.Gate) bool { return g.Name == shown.Name }); {
	case i < 0:
		shown.Probes = shown.Causes
		s.Gates = append(s.Gates, shown)
	case s.Gates[i].State != shown.State:
		shown.Probes, shown.Conditions = s.Gates[i].Probes, s.Gates[i].Conditions
		s.Gates[i] = shown
	case len(shown.Causes) > 0:
		s.Gates[i].Causes = shown.Causes
	}
}

// correctProbe gives a probe the verdict and the finding that its condition shows.
func correctProbe(s *nodeapi.Summary, reported nodeapi.Probe, c corev1.NodeCondition) {
	p := nodeapi.Probe{
		Name: reported.Name, Condition: reported.Condition, Ack: reported.Ack, Features: reported.Features,
		Status: shownStatus(c), Since: moment(s, c.LastTransitionTime.Time),
	}
	switch silence, err := nodeapi.ParseSilence(strings.TrimPrefix(c.Message, "silenced until ")); {
	case c.Reason == "Silenced" && err == nil:
		p.Silence = &silence
	case p.Status != nodeapi.OK:
		p.Findings = []nodeapi.Finding{findingOf(c, p.Status)}
	}
	if i := slices.IndexFunc(s.Probes, func(other nodeapi.Probe) bool { return other.Condition == p.Condition }); i >= 0 {
		s.Probes[i] = p
	} else {
		s.Probes = append(s.Probes, p)
	}
}

// moment converts a time on the node's clock. One that is not known is taken for that of the report.
func moment(s *nodeapi.Summary, t time.Time) nodeapi.Seconds {
	if t.IsZero() {
		return s.At
	}
	return nodeapi.SecondsOf(t.Sub(s.Booted))
}
