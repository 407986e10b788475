package accept

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A view is a Node, cached or live, with what bears on its tests decoded.
type view struct {
	fleet.Node
	agent nodeapi.Acceptance
	// gateIsOn is set if the agent has the acceptance gate.
	gateIsOn bool
	record   acceptance.Record
}

func viewOf(node *corev1.Node) view {
	v := view{Node: fleet.Read(node)}
	v.agent, v.gateIsOn = v.Acceptance()
	v.record = v.Tests()
	return v
}

// A need is why a node should have a run. They are in order, the most urgent last.
type need int

const (
	noNeed need = iota
	// retestNeed is that of a node that is in service, or could be.
	retestNeed
	// retryNeed is that of a node whose gate still waits, after a run that could not test it.
	retryNeed
	demandNeed
	requestNeed
)

// need gives retestNeed for any node that could be retested, whether or not it is time.
func (v view) need() need {
	unanswered := v.agent.Due && !v.agent.Held && v.record.Result.For != v.agent.Demand.ID
	switch {
	case !v.gateIsOn, v.record.Run != nil:
		return noNeed
	case unanswered && v.agent.Requested():
		return requestNeed
	case unanswered:
		return demandNeed
	case v.agent.Due && !v.agent.Held && !v.agent.Demand.Overdue && !v.record.Result.IsConclusive():
		return retryNeed
	case v.agent.Held, v.Spec.Unschedulable, slices.ContainsFunc(v.Summary.Gates, func(g nodeapi.Gate) bool { return g.State == nodeapi.Closed }):
		return noNeed
	}
	return retestNeed
}

// isOutForWork reports whether someone may reboot the node or flash its parts at any moment. A
// release asks for the tests that are needed, and the start of the work withdraws an earlier request.
func (v view) isOutForWork() bool {
	m, _ := fleet.MaintenanceOf(v.Node.Node)
	return m.IsOut() && (!v.agent.Due || !v.agent.Requested()) || slices.ContainsFunc(v.Summary.Gates, func(g nodeapi.Gate) bool { return g.ForWork })
}

// obstacle completes the words "the tests wait for". It is empty if only the node's pods may be in the way.
func (v view) obstacle() string {
	switch {
	case v.isOutForWork():
		return "the end of the work on it"
	case !v.KubeletReady():
		return "the kubelet to be ready"
	case v.agent.Held:
		return "the other gates"
	}
	return ""
}

func (v view) hasRebootedUnderTest() bool {
	return v.record.Run.Job != "" && v.record.Run.BootID != maintenance.BootID(v.Node.Node)
}

// mayRunBesidePods is true only for the demand that a person has forced.
func (v view) mayRunBesidePods() bool {
	return v.agent.Due && v.agent.Requested() && acceptance.IsForced(v.agent.Demand.ID)
}

// takesPods reports whether the scheduler may send the node a pod at any moment.
func (v view) takesPods() bool {
	taint, tainted := v.AcceptanceTaint()
	return !v.Spec.Unschedulable && (!tainted || taint.Effect == corev1.TaintEffectPreferNoSchedule)
}

// isTime reports whether a node with some need, which was last tried at some moment, should have a run now.
func (c Config) isTime(n need, tried, now time.Time) bool {
	switch n {
	case retestNeed:
		return c.Retest.Every > 0 && now.Sub(tried) >= c.Retest.Every && c.Retest.Windows.IsOpen(now)
	case retryNeed:
		return now.Sub(tried) >= max(time.Minute, 10*c.RetryAfter)
	}
	return n != noNeed
}
