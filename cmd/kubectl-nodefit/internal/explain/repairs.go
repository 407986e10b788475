package explain

import (
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
)

// repairs shows what the controller has tried, and its ticket.
func (p page) repairs() {
	for _, a := range p.Repairs.Attempts {
		outcome := ""
		if a.Failure != "" {
			outcome = "; " + a.Failure
		}
		p.field(0, "Repair", "%s for %s at %s, by the Job %s%s", a.Action, a.Reason, screen.Time(a.Time), a.Job, outcome)
	}
	if t := p.Repairs.Ticket; t != nil {
		sent := "not sent"
		if !t.Sent.IsZero() {
			sent = "sent"
		}
		p.field(0, "Ticket", "opened at %s, and %s: %s", screen.Time(t.Opened), sent, t.Why)
	}
}
