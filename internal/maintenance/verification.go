package maintenance

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/baseline"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A verification decides whether a node is fit to be released. It is what Release and Soak remember between calls.
type verification struct {
	options  ReleaseOptions
	deadline time.Time
	// record is the node's, as it was at the start.
	record fleet.Maintenance
	// before is nil if there is nothing to compare the node with.
	before *baseline.Baseline
	// skip is set if the node does not have to pass any check.
	skip bool
	// recheck is the value of the recheck annotation, once it has been set.
	recheck                  string
	askedForTests            bool
	failingSince, worseSince time.Time
}

func newVerification(node *corev1.Node, o ReleaseOptions, now time.Time) (v *verification, err error) {
	record, inProgress := fleet.MaintenanceOf(node)
	// A node that is in service, because it is only planned or is soaking, needs no check.
	v = &verification{options: o, deadline: now.Add(o.Timeout), record: record, skip: o.Force || inProgress && !record.IsOut()}
	if inProgress && record.Phase != fleet.Planned && !o.Force {
		v.before, err = baseline.Of(node, record)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// wasEnded reports whether the record has moved on, in the way that only its owner's success moves it.
func (v *verification) wasEnded(node *corev1.Node) bool {
	m, _ := fleet.MaintenanceOf(node)
	return v.record.InProgress() && m.Owner == v.record.Owner && m.Phase != v.record.Phase && (m.Phase == fleet.Released || m.Phase == fleet.Soaking)
}

// waitBeforeRecheck returns nil if the node is up, so that its checks mean something.
func (v *verification) waitBeforeRecheck(n fleet.Node, agentProblem *fleet.AgentProblem) *Wait {
	switch {
	case agentProblem != nil:
		return &Wait{For: ForAgent, AgentProblem: agentProblem}
	case v.options.AwaitReboot && v.record.InProgress() && n.Summary.BootID == v.record.BootID:
		return &Wait{For: ForReboot}
	case !n.KubeletReady():
		return &Wait{For: ForKubelet}
	}
	return nil
}

// judge reads a report that was made after the recheck. It returns neither a Wait nor an error if the node passes.
func (v *verification) judge(n fleet.Node, now time.Time) (*Wait, error) {
	if wait, err := v.judgeTests(n); wait != nil || err != nil {
		v.failingSince, v.worseSince = time.Time{}, time.Time{}
		return wait, err
	}
	wait := v.obstacle(n)
	failing := lasted(&v.failingSince, wait != nil && wait.For == ForPass, v.options.Patience, now)
	// A slow change is given the whole timeout.
	isWorse := wait != nil && slices.ContainsFunc(wait.Changes, func(c baseline.Change) bool { return !c.Slow })
	worse := lasted(&v.worseSince, isWorse, v.options.ChangePatience, now)
	switch {
	case failing:
		return nil, &StillFailingError{Probes: wait.Names, Problems: wait.Problems, InService: v.record.Phase == fleet.Soaking}
	case worse:
		return nil, &RegressionError{Changes: wait.Changes}
	}
	return wait, nil
}

// lasted reports whether something has held for some time without a break. It keeps the start in since.
func lasted(since *time.Time, holds bool, length time.Duration, now time.Time) bool {
	switch {
	case !holds:
		*since = time.Time{}
	case since.IsZero():
		*since = now
	}
	return holds && now.Sub(*since) >= length
}

// obstacle returns nil if a report passes.
func (v *verification) obstacle(n fleet.Node) *Wait {
	failing, undecided, gates := notPassed(n.Summary)
	if v.compares(n) {
		undecided = slices.Compact(slices.Sorted(slices.Values(append(undecided, v.before.Awaited(n.Summary)...))))
	}
	switch worse := baseline.Unexpected(v.changes(n)); {
	case len(failing) > 0:
		return &Wait{For: ForPass, Names: failing, Problems: problemsOf(n, failing)}
	case len(undecided)+len(gates) > 0:
		return &Wait{For: ForVerdict, Names: undecided, Gates: gates}
	case len(worse) > 0:
		return &Wait{For: ForBaseline, Changes: worse}
	}
	return nil
}

// stillPasses is the last look at a node that has passed.
func (v *verification) stillPasses(n fleet.Node) bool {
	return v.skip || n.Summary != nil && n.Summary.Recheck == v.recheck && v.waitBeforeRecheck(n, nil) == nil && !v.needsTests(n) && v.obstacle(n) == nil
}

// compares is false for a node that is only half drained, unless a reboot shows that someone has done the work all the same.
func (v *verification) compares(n fleet.Node) bool {
	return v.before != nil && (v.record.Phase != fleet.Draining || v.before.BootID != n.Summary.BootID)
}

func (v *verification) changes(n fleet.Node) []baseline.Change {
	if !v.compares(n) {
		return nil
	}
	return v.before.Compare(n, v.options.Expect)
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
