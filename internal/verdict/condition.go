package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

func (c ConditionPolicy) status(status nodeapi.Status) string {
	switch {
	case status == nodeapi.Unknown, status == "":
		return StatusUnknown
	case (status == nodeapi.Fail) == c.TrueIsProblem:
		return StatusTrue
	}
	return StatusFalse
}

func (p *probe) condition() Condition {
	status, findings := p.status(), p.published()
	c := Condition{Type: p.policy.Condition.Type, Status: p.policy.Condition.status(status)}
	switch {
	case p.Silence != nil:
		c.Reason, c.Message = "Silenced", "silenced until "+p.Silence.String()
	case status == "":
		c.Reason, c.Message = "NotMeasured", "the first check has not finished"
	case status == nodeapi.OK && c.Type == nodeapi.AcceptanceCondition && len(findings) > 0 && findings[0].Reason == notTested.Name:
		c.Reason, c.Message = notTested.Name, findings[0].Message
	case status == nodeapi.OK, len(findings) == 0:
		c.Reason, c.Message = cmp.Or(p.policy.Condition.HealthyReason, "Healthy"), "no fault found"
		if status != nodeapi.OK {
			c.Reason, c.Message = "Recovering", "the cause is gone, but has not been for long"
		}
	case status == nodeapi.Unknown && findingLevel(findings[0]) > levelUnknown:
		c.Reason, c.Message = "Confirming", "waiting to see whether this lasts: "+findings[0].Text()
	default:
		c.Reason, c.Message = findings[0].Reason, conditionMessage(findings)
	}
	c.Message = nodeapi.Cut(c.Message, nodeapi.MaxMessage)
	return c
}

// conditionMessage gives the worst finding in full, and names the others that are above info.
func conditionMessage(findings []nodeapi.Finding) string {
	var others []string
	for _, f := range findings[1:] {
		if findingLevel(f) > levelOK {
			others = append(others, strings.TrimSpace(f.Reason+" "+f.Subject))
		}
	}
	if len(others) == 0 {
		return findings[0].Text()
	}
	return fmt.Sprintf("%s (also: %s)", findings[0].Text(), strings.Join(others, ", "))
}

// readyCondition is the condition that sums up all the gates.
func (e *Engine) readyCondition(summary *nodeapi.Summary) Condition {
	var notOpen, unknown []string
	reason := "GatePending"
	for _, g := range summary.Gates {
		if g.State == nodeapi.Closed {
			reason = "GateClosed"
		}
		if g.State != nodeapi.Open {
			notOpen = append(notOpen, strings.TrimSuffix(fmt.Sprintf("%s is %s (%s)", g.Name, g.State, strings.Join(g.Causes, ", ")), " ()"))
		}
	}
	for _, gp := range e.policy.Gates {
		for _, name := range gp.Probes {
			if p, _ := summary.Probe(name); p.Status == nodeapi.Unknown && !slices.Contains(unknown, name) {
				unknown = append(unknown, name)
			}
		}
	}
	c := Condition{Type: nodeapi.ReadyCondition, Status: StatusTrue, Reason: "Healthy", Message: "every gate is open"}
	switch {
	case len(notOpen) > 0:
		c.Status, c.Reason, c.Message = StatusFalse, reason, strings.Join(notOpen, "; ")
	case len(unknown) > 0:
		c.Status, c.Reason, c.Message = StatusUnknown, "ProbeUnknown", "not measured: "+strings.Join(unknown, ", ")
	}
	c.Message = nodeapi.Cut(c.Message, nodeapi.MaxMessage)
	return c
}
