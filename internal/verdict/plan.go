package verdict

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Plan is what our conditions, labels, taints and annotation on the Node should be.
type Plan struct {
	// NodeUID is the Node that it was made for; empty if none has been seen.
	NodeUID    string
	Conditions []Condition
	Labels     map[string]string
	Taints     []PlannedTaint
	// TaintKeys are the keys that the reporter may remove, even if the annotation does not
	// list them as ours. They include the join taint only if the engine had seen it when it
	// made this plan.
	TaintKeys []string
	// DeviceScope is set if any gate may taint devices.
	DeviceScope bool
	// Devices are, for each gate that is closed only for some devices, those devices.
	Devices   map[string][]Device
	Pools     Pools
	Heartbeat time.Duration
	// Summary is nil if the annotation is to be left as it is. The reporter
	// fills in what only it knows.
	Summary *nodeapi.Summary
	// History is the value of the history annotation. It is written only along with a change of Summary.
	History string
	// Uptime is when the plan was made.
	Uptime time.Duration
}

// A PlannedTaint is a taint that a gate wants.
type PlannedTaint struct {
	nodeapi.Taint
	Gate string
	// Budget is nil for a taint that no budget limits, such as a pending one.
	Budget *Budget
	// Damaged is set if the gate is closed because the hardware reported damage.
	Damaged bool
}

func (p *Plan) equal(other *Plan) bool {
	a, b := *p, *other
	a.Uptime = b.Uptime
	return reflect.DeepEqual(a, b)
}

func (e *Engine) buildPlan(now Moment) *Plan {
	keys := e.policy.Taints
	summary := &nodeapi.Summary{
		Version:      nodeapi.SummaryVersion,
		BootID:       e.state.BootID,
		Booted:       e.state.Booted,
		Mode:         e.mode(),
		Heartbeat:    nodeapi.SecondsOf(e.policy.Heartbeat),
		JoinTaint:    keys.PendingPrefix,
		FailedPrefix: keys.FailedPrefix,
		Recheck:      valueOrEmpty(e.state.Recheck),
		Held:         e.held,
		ConfigError:  e.configError,
		Ruleset:      int(e.policy.ruleset()),
		NewerRuleset: e.previewNewest(),
		Displaced:    e.policy.Displaced,
		Gates:        []nodeapi.Gate{},
		Probes:       []nodeapi.Probe{},
		Parts:        e.publishedParts(),
		Identify:     e.identify,
	}
	if a := e.state.Acceptance; a != nil {
		summary.Acceptance = new(*a)
	}
	if e.shuttingDown(now) {
		summary.ShutdownUntil = nodeapi.SecondsOf(e.state.Shutdown)
	}
	plan := &Plan{NodeUID: e.node.UID, Labels: e.featureLabels(), Pools: e.policy.Pools, Heartbeat: e.policy.Heartbeat, Summary: summary, Uptime: now.Uptime}
	if e.node.hasTaint(keys.PendingPrefix) {
		plan.TaintKeys = append(plan.TaintKeys, keys.PendingPrefix)
	}
	for _, pp := range e.policy.Probes {
		p := e.state.Probes[pp.Name]
		summary.Probes = append(summary.Probes, p.summary())
		// Add no new condition for a probe that has not run yet: it may turn out to be absent.
		_, onNode := e.node.Conditions[pp.Condition.Type]
		if status := p.status(); pp.Condition.Type != "" && status != nodeapi.Absent && (status != "" || onNode) {
			plan.Conditions = append(plan.Conditions, p.condition())
		}
	}
	for _, gp := range e.policy.Gates {
		plan.TaintKeys = append(plan.TaintKeys, keys.Pending(gp.Name), keys.Failed(gp.Name))
		plan.DeviceScope = plan.DeviceScope || gp.DeviceScope
		if g := e.state.Gates[gp.Name]; !g.empty {
			e.addGate(plan, g)
		}
	}
	plan.Conditions = append(append(plan.Conditions, e.remedyConditions()...), e.readyCondition(summary))
	return plan
}

func valueOrEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func (e *Engine) addGate(plan *Plan, g *gate) {
	policy := g.policy
	entry := nodeapi.Gate{
		Name:          policy.Name,
		State:         g.State,
		Since:         nodeapi.SecondsOf(g.Since),
		Probes:        policy.Probes,
		Causes:        g.Causes,
		Untried:       !g.Tried,
		PendingBefore: nodeapi.SecondsOf(g.PendingBefore),
		Taint:         g.taint(e.policy.Taints),
	}
	for _, required := range policy.Conditions {
		entry.Conditions = append(entry.Conditions, required.Type)
	}
	var budget *Budget
	switch g.State {
	case nodeapi.Pending:
		entry.ForWork = g.ForWork
		if !g.ForWork {
			entry.ClosesAt = nodeapi.SecondsOf(g.closesAt())
		}
	case nodeapi.Closed:
		e.addDevices(plan, &entry, g)
		budget = &policy.Budget
		e.describeBudget(&entry, g)
	}
	plan.Summary.Gates = append(plan.Summary.Gates, entry)
	plan.Labels[nodeapi.GateLabelPrefix+policy.Name] = string(g.State)
	if entry.Taint != nil && plan.Summary.Mode == nodeapi.Enforce {
		plan.Taints = append(plan.Taints, PlannedTaint{Taint: *entry.Taint, Gate: policy.Name, Budget: budget, Damaged: entry.Damaged})
	}
}

// featureLabels returns the labels for all probes' features, in a new map that the caller may
// change.
func (e *Engine) featureLabels() map[string]string {
	features := map[string]string{}
	for _, pp := range e.policy.Probes {
		maps.Copy(features, e.state.Probes[pp.Name].Features)
	}
	if e.features == nil || !maps.Equal(features, e.features) {
		e.features, e.labels = features, e.policy.Labels.Render(features)
	}
	labels := make(map[string]string, len(e.labels)+len(e.policy.Gates))
	maps.Copy(labels, e.labels)
	return labels
}

func (p *probe) summary() nodeapi.Probe {
	s := nodeapi.Probe{
		Name:        p.policy.Name,
		Condition:   p.policy.Condition.Type,
		Status:      cmp.Or(p.status(), nodeapi.Unknown),
		Since:       nodeapi.SecondsOf(p.Since),
		MissingFrom: p.policy.MissingFrom,
		Findings:    slices.Clone(p.published()),
		Silence:     p.Silence,
		Work:        p.Work.published(),
		Ack:         valueOrEmpty(p.Ack),
		Dismissed:   (*nodeapi.LogPosition)(p.Evidence.Dismissed),
		Features:    p.Features,
	}
	for i, f := range s.Findings {
		if findingLevel(f) == levelOK {
			s.Findings[i].Remedy = "" // it would make every healthy node's annotation larger
		}
		// A finding stays published after its latch has gone, until the damper lets the verdict
		// change. Mark it as not latched, or the next agent would adopt it as a latch.
		if f.Clears.IsLatch() && f.Reason != flapping.Name && p.Evidence.Latches[keyOf(f)] == nil {
			s.Findings[i].Clears, s.Findings[i].Until = nodeapi.ByRecovery, 0
		}
	}
	// Each timer that is shown costs a write. So show only those to and from fail,
	// because the flap hold limits how often they can start.
	switch d, damping := p.Damper, p.policy.Damping; {
	case p.Flap.Hold != nil:
		s.HeldUntil = roundUp(p.Flap.releaseAt(damping.Flap))
	case p.Silence != nil:
	case d.Raw == levelFail && d.Level < levelFail:
		s.FailsAt = nodeapi.SecondsOf(d.Crossed[levelFail] + damping.FailAfter)
	case d.Raw < levelFail && d.Level == levelFail:
		s.RecoversAt = nodeapi.SecondsOf(d.Crossed[levelFail] + damping.RecoverAfter)
	}
	return s
}
