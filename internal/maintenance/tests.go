package maintenance

import (
	"context"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// askForTests asks for the acceptance tests if the node needs them, and reports whether its
// report can be judged: it shows the request, or none is needed.
func (w *Worker) askForTests(ctx context.Context, n fleet.Node) (shown bool, err error) {
	v := w.verification
	switch a, gateIsOn := n.Acceptance(); {
	case gateIsOn && a.Request != n.Annotations[nodeapi.AcceptAnnotation]:
		return false, nil
	case a.Due && a.Requested() && n.Tests().Result.For != a.Demand.ID: // under way, as after an earlier release that timed out
		v.askedForTests = true
		return true, nil
	case !v.needsTests(n):
		return true, nil
	}
	w.waitFor(Wait{For: ForTests})
	err = w.client.Annotate(ctx, w.node, nodeapi.AcceptAnnotation, w.client.RequestID(ctx))
	v.askedForTests = v.askedForTests || err == nil
	return false, err
}

// needsTests reports whether the node must have tests that have not been asked for yet.
func (v *verification) needsTests(n fleet.Node) bool {
	a, gateIsOn := n.Acceptance()
	probe, _ := n.Summary.Probe(nodeapi.AcceptanceName)
	switch {
	case !gateIsOn, probe.Silence != nil:
		return false
	case v.askedForTests: // unless someone has removed the request, or the agent has found a change since
		return a.Request == "" || a.Due && !a.Requested()
	}
	// In maintenance the controller runs only the tests that are asked for, so those that are due must be too.
	repaired := v.record.InProgress() && (v.record.Owner.Kind == fleet.ByRepair || fleet.RepairsOf(n.Node).Ticket != nil)
	return v.options.RequireTests || repaired || a.Due || probe.Status == nodeapi.Fail
}

// CheckCanBeTested refuses a node whose gate would not wait for the tests that the options require.
func CheckCanBeTested(n fleet.Node, o ReleaseOptions) error {
	if !o.RequireTests || n.Summary == nil {
		return nil
	}
	_, gateIsOn := n.Acceptance()
	if probe, _ := n.Summary.Probe(nodeapi.AcceptanceName); !gateIsOn || probe.Silence != nil {
		return ErrCannotTest
	}
	return nil
}

// judgeTests has a Wait while the tests that were asked for have no result. It has an error at once
// for any result but a pass, since no patience would change that.
func (v *verification) judgeTests(n fleet.Node) (*Wait, error) {
	a, _ := n.Acceptance()
	probe, _ := n.Summary.Probe(nodeapi.AcceptanceName)
	if !v.askedForTests || a.Held || a.Demand.Waived || probe.Silence != nil {
		return nil, nil
	}
	result, names := n.Tests().Result, []string{nodeapi.AcceptanceName}
	switch answered := result.For == a.Demand.ID; {
	case answered && !result.IsConclusive(), answered && result.Exempt && v.options.RequireTests:
		return nil, &UntestedError{Why: result.Describe()}
	case a.Due:
		wait := &Wait{For: ForTests}
		if due, found := n.TestsDue(); found {
			wait.Problems = []fleet.Problem{{State: fleet.Pending, Probe: nodeapi.AcceptanceName, Reason: due.Reason, Message: due.Message}}
		}
		return wait, nil
	case probe.Status == nodeapi.Fail:
		return nil, &StillFailingError{Probes: names, Problems: problemsOf(n, names)}
	}
	return nil, nil
}
