package reporter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
)

// noisySummary has one failure, in its last probe, among many lesser findings.
func noisySummary(probes int) nodeapi.Summary {
	summary := *closedPlan().Summary
	finding := func(severity string, i int) nodeapi.Finding {
		return nodeapi.Finding{Reason: "Is" + severity, Severity: severity, Subject: fmt.Sprint(i), Message: strings.Repeat("m", 900), Remedy: "Look at it."}
	}
	for i := range probes {
		p := nodeapi.Probe{Name: fmt.Sprint("p", i), Status: nodeapi.Warn, Features: map[string]string{"a": "b"}}
		if i == probes-1 {
			p.Status, p.Findings = nodeapi.Fail, []nodeapi.Finding{finding("fail", 0)}
		}
		for j := range 7 {
			p.Findings = append(p.Findings, finding("warn", j))
		}
		p.Findings = append(p.Findings, finding("info", 0))
		summary.Probes = append(summary.Probes, p)
	}
	return summary
}

func TestAShortenedSummaryKeepsTheFailure(t *testing.T) {
	whole := noisySummary(5)
	before := toJSON(t, whole)
	for room := len(before); room > 700; room -= 97 {
		summary, text, err := fit(whole, room)
		require.NoError(t, err)
		require.LessOrEqual(t, len(text), room)
		require.Equal(t, room < len(before), summary.Shortened)
		require.Equal(t, "Isfail", summary.Probes[4].Findings[0].Reason)
		require.Equal(t, nodeapi.Warn, summary.Probes[0].Status)
	}
	assert.JSONEq(t, before, toJSON(t, whole), "the plan is not changed")
}

func TestTheAnnotationFitsBesideOthers(t *testing.T) {
	for name, c := range map[string]struct{ theirs, probes, most int }{
		"what they leave": {theirs: maxAnnotations - 3000, probes: 5, most: 3000 - len("theirs") - len(nodeapi.StateAnnotation)},
		"half at most":    {probes: 40, most: 128 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			e, plan := newTestEditor(t, newNode()), openPlan()
			e.node.Annotations["theirs"] = strings.Repeat("x", c.theirs)
			plan.Summary = new(noisySummary(c.probes))
			e.publish(plan)
			assert.LessOrEqual(t, len(e.node.Annotations[nodeapi.StateAnnotation]), c.most)
			assert.True(t, readSummary(t, e.node).Shortened)
			assert.Empty(t, e.publish(plan), "and then nothing more is written")
		})
	}
}
