package status

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// Print leaves out the tables that would be empty.
func (r *Report) Print(s *screen.Screen, wide bool) {
	r.printHeadline(s)
	for _, table := range [][][]string{r.gateTable(), r.budgetTable(), r.reasonTable()} {
		if len(table) > 1 {
			s.Line("")
			s.Table(table)
		}
	}
	if table := r.nodeTable(wide); len(table) > 1 {
		s.Line("")
		s.VerdictTable(table, slices.Index(table[0], "STATE"))
	}
	if notes := slices.Concat(r.summaryLines(wide), r.Notes); len(notes) > 0 {
		s.Line("")
		for _, note := range notes {
			s.Line("%s", note)
		}
	}
}

func (r *Report) printHeadline(s *screen.Screen) {
	format, args := "%s", []any{words.Count(r.Total, "node")}
	if states, counts := screen.Counts(fleet.States, r.States); len(counts) > 0 {
		format, args = format+": "+states, append(args, counts...)
	}
	if modes, counts := screen.Counts(slices.Sorted(maps.Keys(r.Modes)), r.Modes); len(counts) > 0 {
		format, args = format+". Mode: "+modes, append(args, counts...)
	}
	s.Line(format+".", args...)
}

func (r *Report) gateTable() [][]string {
	table := [][]string{{"GATE", "OPEN", "PENDING", "CLOSED", "TAINTED"}}
	for _, g := range r.Gates {
		table = append(table, []string{
			g.Gate, strconv.Itoa(g.States[nodeapi.Open]), strconv.Itoa(g.States[nodeapi.Pending]),
			strconv.Itoa(g.States[nodeapi.Closed]), strconv.Itoa(g.Taints[fleet.Tainted] + g.Taints[fleet.DevicesTainted]),
		})
	}
	return table
}

func (r *Report) budgetTable() [][]string {
	table := [][]string{{"BUDGET", "APPLIES TO", "USED", "LIMIT", "CLOSED BUT UNTAINTED"}}
	for _, b := range r.Budgets {
		limit := b.MaxTainted
		if b.Limit != nil && limit != strconv.Itoa(*b.Limit) {
			limit = fmt.Sprintf("%d (%s)", *b.Limit, limit)
		}
		name, nodes := "gate "+b.Name(), "the whole cluster"
		if b.Kind == nodeapi.PoolMaxTainted {
			name, nodes = "all gates together", "nodes with no pool label"
		}
		if label, value, _ := strings.Cut(b.Pool, "="); label != "" && value == "" {
			nodes = "nodes without " + label
		} else if label != "" {
			nodes = "nodes with " + b.Pool
		}
		table = append(table, []string{name, nodes, strconv.Itoa(b.Used), limit, strconv.Itoa(b.Wanted)})
	}
	return table
}

func (r *Report) reasonTable() [][]string {
	table := [][]string{{"REASON", "PROBE", "NODES"}}
	for _, reason := range r.Reasons {
		table = append(table, []string{reason.Reason, reason.Probe, strconv.Itoa(reason.Nodes)})
	}
	return table
}

func (r *Report) nodeTable(wide bool) [][]string {
	anyAffected := slices.ContainsFunc(r.Nodes, func(row Row) bool { return row.NewerRuleset != nil })
	var table [][]string
	add := func(first, ifWide []string, ifAffected, why string) {
		cells := first
		if wide {
			cells = append(cells, ifWide...)
		}
		if anyAffected {
			cells = append(cells, ifAffected)
		}
		table = append(table, append(cells, why))
	}
	add([]string{"NODE", "STATE", "GATES", "SCHEDULING", "SINCE"}, []string{"MODE", "AGENT", "RULESET"}, "NEWER RULESET", "WHY")
	for _, row := range r.Nodes {
		node, state, gates, scheduling, why := row.cells(wide)
		var ruleset string
		if row.Ruleset != 0 {
			ruleset = strconv.Itoa(row.Ruleset)
		}
		add([]string{node, state, gates, scheduling, row.age()}, []string{string(row.Mode), row.Agent, ruleset}, row.newerRulesetCell(), why)
	}
	return table
}

// rulesetLine names the nodes on which a newer ruleset would close a gate.
func (r *Report) rulesetLine(newer *fleet.NewerRuleset, wide bool) string {
	var names []string
	for _, affected := range newer.WouldClose {
		names = append(names, affected.Node)
	}
	line := fmt.Sprintf("Ruleset %d would close a gate on %s: %s. A taint would follow in enforce mode, as far as the budget allows. ",
		newer.Ruleset, words.Count(len(names), "node"), words.Names(names, wide))
	notPreviewed := r.Rulesets.NotPreviewed(newer)
	if notPreviewed > 0 {
		line += words.Count(notPreviewed, "other node") + " cannot preview it. "
	}
	return line + advice.AdoptRuleset(newer.Ruleset, notPreviewed > 0)
}

func (r *Report) summaryLines(wide bool) (lines []string) {
	var stale, wouldTaint []string
	for _, row := range r.Nodes {
		if row.bypassesAnnotation() {
			stale = append(stale, row.Name)
		}
		if slices.ContainsFunc(row.Gates, func(g RowGate) bool { return g.TaintState == fleet.WouldTaint }) {
			wouldTaint = append(wouldTaint, row.Name)
		}
	}
	if len(stale) > 0 {
		lines = append(lines, fmt.Sprintf(`The state annotation is stale, missing or unreadable on %s whose conditions, gate labels or taints show a fault: %s. "kubectl nodefit explain %s" says why.`,
			words.Count(len(stale), "node"), words.Names(stale, wide), stale[0]))
	}
	if len(wouldTaint) > 0 {
		lines = append(lines, fmt.Sprintf("Enforce mode would taint %s, as far as the budget allows: %s.",
			words.Count(len(wouldTaint), "more node"), words.Names(wouldTaint, wide)))
	}
	for _, newer := range r.Rulesets.Newer {
		if len(newer.WouldClose) > 0 {
			lines = append(lines, r.rulesetLine(newer, wide))
		}
	}
	for _, slot := range r.Leaked {
		lines = append(lines, fmt.Sprintf("%s holds a slot of the %s budget, but has no such taint and no agent. %s", slot.Node, slot.BudgetName(), advice.ForLeakedSlot(slot)))
	}
	return lines
}
