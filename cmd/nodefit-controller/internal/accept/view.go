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

// viewOf takes a record that cannot be read for none, so that the next run replaces it.
func viewOf(node *corev1.Node) view {
	v := view{Node: fleet.Read(node)}
	v.agent, v.gateIsOn = v.Acceptance()
	v.record, _ = acceptance.Read(node.Annotations)
	return v
}

// A need is why a node should have a run. They are in order, the most urgent last.
type need int

const (
	noNeed need = iota
	// retestNeed is that of a node that is in service, or could be.
	retestNeed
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
	case v.agent.Held, v.Spec.Unschedulable, slices.ContainsFunc(v.Summary.Gates, func(g nodeapi.Gate) bool { return g.State == nodeapi.Closed }):
		return noNeed
	}
	return retestNeed
}

const endOfMaintenance = "the end of its maintenance"

// obstacle completes the words "the tests wait for". It is empty if only the node's pods may be in the way.
func (v view) obstacle() string {
	switch m, _ := fleet.MaintenanceOf(v.Node.Node); {
	// The work may reboot the node or flash its parts. Its release asks for the tests that are needed.
	case m.IsOut() && (!v.agent.Due || !v.agent.Requested()):
		return endOfMaintenance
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

// isTime reports whether a node that was last tried at some moment should be retested now.
func (c RetestConfig) isTime(tried, now time.Time) bool {
	return c.Every > 0 && now.Sub(tried) >= c.Every && c.Windows.IsOpen(now)
}
