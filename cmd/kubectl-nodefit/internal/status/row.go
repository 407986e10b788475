package status

import (
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Row is one node.
type Row struct {
	Name     string       `json:"name"`
	State    fleet.State  `json:"state"`
	Mode     nodeapi.Mode `json:"mode,omitempty"`
	Agent    string       `json:"agent,omitempty"`
	Cordoned bool         `json:"cordoned,omitempty"`
	// Joining is set while the node has the taint that it registered with.
	Joining     bool            `json:"joining,omitempty"`
	Maintenance fleet.Phase     `json:"maintenance,omitempty"`
	Gates       []RowGate       `json:"gates,omitempty"`
	Problems    []fleet.Problem `json:"problems,omitempty"`
	// Ruleset is the one in force, as the agent last reported it.
	Ruleset int `json:"ruleset,omitempty"`
	// NewerRuleset is set only if the node is watched, and a newer ruleset would close a gate on it.
	NewerRuleset *nodeapi.RulesetPreview `json:"newerRuleset,omitempty"`
}

// A RowGate is a gate that is closed or pending. A Row leaves out the open ones.
type RowGate struct {
	Name       string            `json:"name"`
	State      nodeapi.GateState `json:"state"`
	TaintState fleet.TaintState  `json:"taint"`
	Withheld   nodeapi.Withheld  `json:"withheld,omitempty"`
}

func newRow(n fleet.Node, agentProblem *fleet.AgentProblem) Row {
	row := Row{Name: n.Name, Cordoned: n.Spec.Unschedulable, Joining: n.HasTaint(n.JoinTaint())}
	row.State, row.Problems = fleet.Assess(n, agentProblem)
	if m, ok := fleet.MaintenanceOf(n.Node); ok {
		row.Maintenance = m.Phase
	}
	row.Gates = rowGates(n, agentProblem)
	if n.Summary == nil {
		return row
	}
	row.Mode, row.Agent, row.Ruleset = n.Summary.Mode, n.Summary.Agent, n.Ruleset()
	if newer := n.NewerRuleset(); newer != nil && len(newer.WouldClose) > 0 && agentProblem == nil {
		row.NewerRuleset = newer
	}
	return row
}

func rowGates(n fleet.Node, agentProblem *fleet.AgentProblem) (shut []RowGate) {
	gates := n.Verdicts(agentProblem).Gates
	if len(gates) == 0 && n.Summary != nil {
		// A dead agent's gates are not trusted, but a taint that is still on the node does keep pods off.
		gates = slices.DeleteFunc(slices.Clone(n.Summary.Gates), func(g nodeapi.Gate) bool { return !n.TaintState(g).IsOn() })
	}
	for _, g := range gates {
		if g.State != nodeapi.Open {
			shut = append(shut, RowGate{g.Name, g.State, n.TaintState(g), g.Withheld})
		}
	}
	return shut
}

// needsAttention reports whether the row is shown even without --all.
func (r Row) needsAttention() bool { return r.State != fleet.OK || r.NewerRuleset != nil }

// bypassesAnnotation reports whether the row's worst problem comes from the Node's conditions,
// labels or taints. That problem then fills the cell which would say what is wrong with the annotation.
func (r Row) bypassesAnnotation() bool {
	return r.State != fleet.Unwatched && slices.ContainsFunc(r.Problems, func(p fleet.Problem) bool { return fleet.AgentReason(p.Reason).IsAboutAnnotation() })
}

// newerRulesetCell is empty unless a newer ruleset would close a gate.
func (r Row) newerRulesetCell() string {
	if r.NewerRuleset == nil {
		return ""
	}
	var gates []string
	for _, g := range r.NewerRuleset.WouldClose {
		gates = append(gates, g.Gate)
	}
	return fmt.Sprintf("ruleset %d would close %s", r.NewerRuleset.Ruleset, strings.Join(gates, ","))
}

// cells are the node, its state, its gates, what keeps pods off it, and why.
func (r Row) cells(wide bool) (node, state, gates, scheduling, why string) {
	var names, effects []string
	for _, g := range r.Gates {
		names = append(names, g.Name)
		if effect := string(g.TaintState); effect != "" && !slices.Contains(effects, effect) {
			effects = append(effects, effect)
		}
	}
	if r.Joining {
		effects = append(effects, "join taint")
	}
	if r.Cordoned {
		effects = append(effects, "cordoned")
	}
	if r.Maintenance != "" {
		effects = append(effects, string(r.Maintenance))
	}
	return r.Name, string(r.State), strings.Join(names, ","), strings.Join(effects, ","), r.why(wide)
}

func (r Row) why(wide bool) string {
	const width = 100
	var texts []string
	for _, p := range r.Problems {
		texts = append(texts, p.Text())
	}
	if wide || len(texts) == 0 {
		return strings.Join(texts, "; ")
	}
	why := nodeapi.Cut(texts[0], width)
	if len(texts) > 1 {
		why += fmt.Sprintf(" (+%d)", len(texts)-1)
	}
	return why
}

func (r Row) age() string {
	if len(r.Problems) == 0 {
		return ""
	}
	return screen.Age(r.Problems[0].Since)
}
