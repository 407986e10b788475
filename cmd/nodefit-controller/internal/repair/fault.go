package repair

import (
	"slices"
	"time"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

const (
	inspect = string(probes.ActionInspect)
	reset   = string(probes.ActionReset)
	reboot  = string(probes.ActionReboot)
	replace = string(probes.ActionReplace)
)

// A need is what a failure calls for. They are in order, the strongest last.
type need int

const (
	needsNothing need = iota
	// needsALook is a failure that only a person can mend, and that clears by itself once they have.
	needsALook
	needsReset
	needsReboot
	// needsExamining is damage that a reboot would only hide.
	needsExamining
	needsReplacing
)

func needOf(f nodeapi.Finding) need {
	switch {
	case f.Severity != string(nodeapi.Fail):
		return needsNothing
	case f.Action == inspect && isLatched(f):
		return needsExamining
	}
	return map[string]need{inspect: needsALook, reset: needsReset, reboot: needsReboot, replace: needsReplacing}[f.Action]
}

func isLatched(f nodeapi.Finding) bool {
	return f.Clears == nodeapi.ByReboot || f.Clears == nodeapi.ByAck
}

// A fault is the failure, among those that close a node's gates, that has the strongest need.
type fault struct {
	need          need
	probe, reason string
	// subjects are those of the probe's failures that have the same need.
	subjects []string
	// since is when the gate closed, by the node's clock.
	since   time.Time
	tainted bool
}

func (f fault) String() string { return nameFault(f.reason, f.probe) }

func nameFault(reason, probe string) string { return reason + " (" + probe + ")" }

// faultOf returns the zero value for a node that has none.
func faultOf(n fleet.Node) (worst fault) {
	if n.Summary == nil {
		return fault{}
	}
	for _, g := range n.Summary.Gates {
		if g.State != nodeapi.Closed {
			continue
		}
		for _, name := range g.Causes {
			p, _ := n.Summary.Probe(name)
			if f := probeFault(p); f.need > worst.need {
				f.since, f.tainted = n.Summary.Time(g.Since), n.TaintState(g).IsOn()
				worst = f
			}
		}
	}
	return worst
}

func probeFault(p nodeapi.Probe) (worst fault) {
	for _, f := range p.Findings {
		need := needOf(f)
		if need > worst.need {
			worst = fault{need: need, probe: p.Name, reason: nodeapi.Clean(f.Reason)}
		}
		if subject := nodeapi.Clean(f.Subject); need == worst.need && !slices.Contains(worst.subjects, subject) {
			worst.subjects = append(worst.subjects, subject)
		}
	}
	return worst
}
