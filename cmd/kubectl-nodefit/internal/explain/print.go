package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/runbook"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A page prints one Report. Wide adds what is healthy, and the features.
type page struct {
	*screen.Screen
	*Report
	wide bool
}

// Print shows closed gates first, then pending ones, then open ones.
func (r *Report) Print(s *screen.Screen, wide bool) {
	p := page{s, r, wide}
	p.heading()
	if r.Pod != nil {
		s.Line("")
		r.Pod.print(s, r.Node)
	}
	p.gates()
	p.ungatedProbes()
	p.newerRuleset()
	p.figures()
	p.features()
	p.events()
	for _, note := range r.Notes {
		s.Line("")
		s.Line("%s", note)
	}
}

func (p page) field(depth int, name, format string, args ...any) {
	p.Line("%s%-12s %s", strings.Repeat("  ", depth), name+":", fmt.Sprintf(format, args...))
}

func (p page) time(moment nodeapi.Seconds) string { return screen.Time(p.verdicts.Time(moment)) }

func (p page) heading() {
	p.field(0, "Node", "%s", p.Node)
	p.Line("%-12s %s", "State:", screen.Verdict(p.State))
	if why := p.Unwatched; why != nil {
		p.field(0, "Why", "%s: %s", why.Reason, why.Message)
		p.field(0, "Remedy", "%s", why.Remedy)
		if why.Stale != "" && why.Reason != fleet.StateStale {
			p.field(0, "Also", "%s", why.Stale)
		}
		p.runbook(0, agentRunbook(why.Reason))
	}
	if s := p.Summary; s != nil {
		mode := string(s.Mode)
		if nodeapi.ObserveRequested(p.node.Annotations) {
			mode += " (by the annotation " + nodeapi.ModeAnnotation + ")"
		}
		p.field(0, "Agent", "%s, in mode %s", s.Agent, mode)
		p.rulesetHeading()
		if s.ConfigError != "" {
			p.field(0, "Config", "invalid, so the last good one is in force: %s", s.ConfigError)
			p.runbook(0, configRunbook(s))
		}
		if s.ShutdownUntil != 0 {
			p.field(0, "Shutdown", "under way; the gates wait for it until %s", p.time(s.ShutdownUntil))
		}
	}
	for _, t := range p.Taints {
		p.field(0, "Taint", "%s", t.ToString())
	}
	if p.Cordoned {
		p.field(0, "Cordoned", "yes")
	}
	if m := p.Maintenance; m != nil {
		p.field(0, "Maintenance", "%s, for %q, by %s since %s", m.Phase, m.Reason, cmp.Or(m.By, "someone"), screen.Time(m.Since))
		if m.Failure != "" {
			p.field(0, "Stopped", "%s", m.Failure)
			p.runbook(0, maintenanceRunbook(m))
		}
	}
	p.repairs()
	p.tests()
	switch {
	case p.Unwatched == nil:
	case p.Unwatched.Stale != "":
		p.Line("")
		p.Line("What follows is the agent's report of %s, corrected by the Node's conditions, gate labels and taints.", p.time(p.Summary.At))
	case p.Summary == nil && len(p.verdicts.Gates)+len(p.verdicts.Probes) > 0:
		p.Line("")
		p.Line("What follows is what the Node's conditions, gate labels and taints show.")
	case p.Summary != nil:
		p.Line("")
		p.Line("What follows is the agent's last report, of %s, and may no longer be true.", p.time(p.Summary.At))
	}
}

func (p page) gates() {
	order := []nodeapi.GateState{nodeapi.Closed, nodeapi.Pending, nodeapi.Open}
	gates := slices.Clone(p.verdicts.Gates)
	slices.SortStableFunc(gates, func(a, b nodeapi.Gate) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
	for i, g := range gates {
		if i == 0 {
			p.Line("")
		}
		p.gate(g)
	}
}

func (p page) gate(g nodeapi.Gate) {
	var passing []string
	var detailed []nodeapi.Probe
	for _, name := range g.Probes {
		if probe, ok := p.verdicts.Probe(name); ok && p.shouldShow(probe) {
			detailed = append(detailed, probe)
		} else if probe.Status == nodeapi.OK {
			passing = append(passing, name)
		}
	}
	var rest string
	if g.State != nodeapi.Open {
		rest += " since " + p.time(g.Since)
	}
	if len(passing) > 0 {
		rest += "; ok: " + strings.Join(passing, ", ")
	}
	p.Line("Gate %s is %s%s", g.Name, screen.Verdict(g.State), rest)
	if g.Taint != nil {
		p.field(1, "Taint", "%s %s", g.Taint, p.describeTaint(g))
	}
	if d := g.Devices; d != nil && d.WhyNot != "" {
		p.field(1, "Scope", "the whole node, though only %s is at fault: %s", strings.Join(d.Subjects, ", "), d.WhyNot)
	} else if g.SparesNode() {
		p.field(1, "Scope", "only the DRA devices %s", strings.Join(d.Names, ", "))
	}
	switch {
	case g.State != nodeapi.Pending || len(g.Causes) == 0:
	case g.ClosesAt == 0, g.Name == nodeapi.AcceptanceName && p.verdicts.Acceptance != nil: // its tests have a deadline of their own
		p.field(1, "Waits for", "%s", strings.Join(g.Causes, ", "))
	default:
		p.field(1, "Waits for", "%s; if that still fails, it closes at %s", strings.Join(g.Causes, ", "), p.time(g.ClosesAt))
	}
	p.runbook(1, gateRunbook(g))
	for _, kind := range g.Conditions {
		c := p.node.Condition(corev1.NodeConditionType(kind))
		p.Line("  Condition %s is %s", kind, strings.TrimSpace(fmt.Sprint(cmp.Or(c.Status, "missing"), " ", c.Reason, " ", c.Message)))
	}
	for _, probe := range detailed {
		p.probe(probe)
	}
}

// describeTaint says whether a gate's taint is on the node, and if not, why.
func (p page) describeTaint(g nodeapi.Gate) string {
	switch taintState := p.node.TaintState(g); {
	case taintState == fleet.Tainted:
		return "is on the node"
	case taintState == fleet.DevicesTainted:
		return "is on the faulty devices, and the node takes pods"
	case taintState == fleet.WouldTaint:
		return "would be added in enforce mode"
	case g.Withheld == nodeapi.BudgetSpent:
		return "is withheld: " + describeSpent(g)
	case g.Withheld == nodeapi.BudgetUnavailable:
		return "is withheld: the agent cannot reach the budget's Leases; see its log"
	case g.Withheld == nodeapi.WriteDenied:
		return "is withheld: the API server refuses it; see the Events"
	}
	return "is not on the node yet"
}

// describeSpent says which limit withholds a gate's taint.
func describeSpent(g nodeapi.Gate) string {
	limit := g.MaxTainted
	switch g.Limit {
	case nodeapi.PoolMaxTainted:
		return fmt.Sprintf("its pool has as many tainted nodes as it can spare (pools.maxTainted: %s)", g.Pools.MaxTainted)
	case nodeapi.MaxDamaged:
		limit = g.MaxDamaged + " for damaged nodes"
	}
	if g.PoolLabel != "" {
		limit += " for each " + g.PoolLabel
	}
	return "the budget of " + limit + " is spent"
}

func (p page) shouldShow(probe nodeapi.Probe) bool {
	healthy := probe.Status == nodeapi.OK || probe.Status == nodeapi.Absent
	raisedByNewerRuleset := slices.ContainsFunc(probe.Findings, func(f nodeapi.Finding) bool { return f.NewerRuleset.Severity != "" })
	return !healthy || raisedByNewerRuleset || probe.FailsAt != 0 || p.wide && len(probe.Findings) > 0
}

func (p page) ungatedProbes() {
	heading := "In no gate"
	if p.Summary == nil {
		heading = "Other probes" // only the annotation says which probes a gate has
	}
	for _, probe := range p.verdicts.Probes {
		gated := slices.ContainsFunc(p.verdicts.Gates, func(g nodeapi.Gate) bool { return slices.Contains(g.Probes, probe.Name) })
		if gated || !p.shouldShow(probe) {
			continue
		}
		if heading != "" {
			p.Line("%s", heading)
			heading = ""
		}
		p.probe(probe)
	}
}

func (p page) probe(probe nodeapi.Probe) {
	p.Line("  Probe %s: %s since %s", probe.Name, screen.Verdict(probe.Status), p.time(probe.Since))
	switch {
	case probe.Silence != nil:
		p.field(2, "Silenced", "until %s: %s", screen.Time(probe.Silence.Until), cmp.Or(probe.Silence.Reason, "no reason given"))
	case probe.WaitsForWork() && probe.Work != nil:
		p.field(2, "Paused", "for %s, until %s at the latest", probe.Work.Name, p.time(probe.Work.Until))
	case probe.HeldUntil != 0:
		p.field(2, "Damping", "held as flapping until %s at the latest, if it stays calm", p.time(probe.HeldUntil))
	case probe.FailsAt != 0:
		p.field(2, "Damping", "its checks are failing, which counts if it lasts until %s", p.time(probe.FailsAt))
	case probe.RecoversAt != 0:
		p.field(2, "Damping", "its checks pass again, which counts if it lasts until %s", p.time(probe.RecoversAt))
	}
	if probe.MissingFrom != "" {
		p.field(2, "Left out", "the config lists the probes of gate %s, without this one", probe.MissingFrom)
	}
	for _, f := range probe.Findings {
		p.finding(probe.Name, f)
		p.runbook(3, runbook.ForReason(probe.Name, f.Reason))
	}
}

func (p page) finding(probe string, f nodeapi.Finding) {
	p.Line("    %s (%s)", f.Reason, screen.Verdict(f.Severity))
	switch part := f.Part.String(); {
	case f.Subject != "" && part != "":
		p.field(3, "Part", "%s (%s)", f.Subject, part)
	case f.Subject != "" || part != "":
		p.field(3, "Part", "%s", cmp.Or(f.Subject, part))
	}
	p.field(3, "Evidence", "%s", f.Detail())
	if f.Action != "" {
		p.field(3, "Action", "%s", f.Action)
	}
	if f.Remedy == "" {
		return // it is only information
	}
	p.field(3, "Remedy", "%s", f.Remedy)
	clears := f.Clears.HowItClears(f.Part)
	if f.Until != 0 {
		clears += "; with no more of it, by " + p.time(f.Until)
	}
	p.field(3, "Clears", "%s", clears)
	if f.Clears != "" && f.Clears != nodeapi.ByRecovery {
		p.field(3, "Acknowledge", "kubectl nodefit ack %s %s", p.Node, probe)
	}
}

func (p page) features() {
	if features := p.node.Features(); p.wide && len(features) > 0 {
		table := [][]string{{"FEATURE", "VALUE"}}
		for _, key := range slices.Sorted(maps.Keys(features)) {
			table = append(table, []string{key, features[key]})
		}
		p.Line("")
		p.Table(table)
	}
}

func (p page) events() {
	if len(p.Events) == 0 {
		return
	}
	table := [][]string{{"AGE", "TYPE", "EVENT", "MESSAGE"}}
	for _, e := range p.Events {
		reason := e.Reason
		if e.Count > 1 {
			reason += fmt.Sprintf(" (x%d)", e.Count)
		}
		table = append(table, []string{screen.Age(e.At), e.Type, reason, e.Message})
	}
	p.Line("")
	p.Table(table)
}
