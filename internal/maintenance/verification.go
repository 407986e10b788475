package maintenance

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A verification decides whether a node is fit to be released. It is what Release remembers between calls.
type verification struct {
	options  ReleaseOptions
	deadline time.Time
	// skip is set if the node does not have to pass any check.
	skip bool
	// oldBootID is the boot that the node must have left, for AwaitReboot.
	oldBootID string
	// recheck is the value of the recheck annotation, once it has been set.
	recheck      string
	failingSince time.Time
}

func newVerification(node *corev1.Node, o ReleaseOptions, now time.Time) *verification {
	record, inProgress := fleet.MaintenanceOf(node)
	// A node that was only planned never left service, so it needs no check.
	v := &verification{options: o, deadline: now.Add(o.Timeout), skip: o.Force || record.Phase == fleet.Planned}
	if inProgress {
		v.oldBootID = record.BootID
	}
	return v
}

// waitBeforeRecheck returns nil if the node is up, so that its checks mean something.
func (v *verification) waitBeforeRecheck(n fleet.Node, agentProblem *fleet.AgentProblem) *Wait {
	switch {
	case agentProblem != nil:
		return &Wait{For: ForAgent, AgentProblem: agentProblem}
	case v.options.AwaitReboot && n.Summary.BootID == v.oldBootID:
		return &Wait{For: ForReboot}
	case !n.KubeletReady():
		return &Wait{For: ForKubelet}
	}
	return nil
}

// judge reads a report that was made after the recheck. It returns neither a Wait nor an error if the node passes.
func (v *verification) judge(n fleet.Node, now time.Time) (*Wait, error) {
	failing, undecided, gates := notPassed(n.Summary)
	if len(failing) == 0 {
		v.failingSince = time.Time{}
		if len(undecided)+len(gates) > 0 {
			return &Wait{For: ForVerdict, Names: undecided, Gates: gates}, nil
		}
		return nil, nil
	}
	if v.failingSince.IsZero() {
		v.failingSince = now
	}
	problems := problemsOf(n, failing)
	if now.Sub(v.failingSince) >= v.options.Patience {
		return nil, &StillFailingError{Probes: failing, Problems: problems}
	}
	return &Wait{For: ForPass, Names: failing, Problems: problems}, nil
}

// notPassed lists the gated probes that fail, those that have no verdict, and
// the gates that are not open although no probe holds them. It is not enough
// that every gate is open: a gate opens in the end on a probe that cannot measure.
func notPassed(s *nodeapi.Summary) (failing, undecided, gates []string) {
	for _, g := range s.Gates {
		if g.State != nodeapi.Open && len(g.Causes) == 0 {
			gates = append(gates, g.Name)
		}
		for _, name := range slices.Concat(g.Probes, g.Conditions) {
			switch p, _ := s.Probe(name); {
			case p.Silence != nil:
			case p.Status == nodeapi.Fail, p.Status == nodeapi.Warn && slices.Contains(g.Causes, name): // a gate with failOn: warn
				failing = append(failing, name)
			case p.Status == nodeapi.Unknown, slices.Contains(g.Causes, name):
				undecided = append(undecided, name)
			}
		}
	}
	slices.Sort(failing)
	slices.Sort(undecided)
	return slices.Compact(failing), slices.Compact(undecided), gates
}

// problemsOf returns the problems that make these probes fail, without the warnings that come with a failure.
func problemsOf(n fleet.Node, probes []string) []fleet.Problem {
	_, problems := fleet.Assess(n, nil)
	return slices.DeleteFunc(problems, func(problem fleet.Problem) bool {
		probe, _ := n.Summary.Probe(problem.Probe)
		return !slices.Contains(probes, problem.Probe) || problem.State == fleet.Warn && probe.Status != nodeapi.Warn
	})
}
