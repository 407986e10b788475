// Package status makes the report of "kubectl nodefit status": counts for the
// whole fleet, and a row for each node that needs attention.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Options choose the nodes.
type Options struct {
	Selector string
	// All gives every node a row, even one that is ok.
	All bool
}

// A Report is the fleet at a glance. Its modes and rulesets count only nodes that are watched,
// and its gates leave out those that a dead agent reported.
type Report struct {
	Total    int                  `json:"total"`
	States   map[fleet.State]int  `json:"states"`
	Modes    map[nodeapi.Mode]int `json:"modes"`
	Rulesets fleet.Rulesets       `json:"rulesets"`
	Gates    []*GateCount         `json:"gates"`
	Reasons  []*ReasonCount       `json:"reasons"`
	Budgets  []*fleet.Budget      `json:"budgets"`
	Leaked   []fleet.Slot         `json:"leakedSlots,omitempty"`
	Nodes    []Row                `json:"nodes"`
	Notes    []string             `json:"notes,omitempty"`
}

// A GateCount says how many nodes have a gate in each state.
type GateCount struct {
	Gate   string                    `json:"gate"`
	States map[nodeapi.GateState]int `json:"states"`
	Taints map[fleet.TaintState]int  `json:"taints"`
}

// A ReasonCount says how many nodes have a problem.
type ReasonCount struct {
	Probe  string `json:"probe,omitempty"`
	Reason string `json:"reason"`
	Nodes  int    `json:"nodes"`
}

// Read lists the fleet. It keeps a row of each Node and never the Node, so
// that its memory does not grow with what the Nodes carry.
func Read(ctx context.Context, c *cluster.Client, options Options) (*Report, error) {
	b, err := newReportBuilder(ctx, c, options)
	if err != nil {
		return nil, err
	}
	if _, err := c.EachNode(ctx, options.Selector, func(node *corev1.Node) { b.add(fleet.Read(node)) }); err != nil {
		return nil, err
	}
	return b.finish(ctx, c)
}

// A reportBuilder adds up the nodes one at a time.
type reportBuilder struct {
	Options
	report  Report
	now     time.Time
	agents  *fleet.Agents
	slots   map[string][]fleet.Slot // by node
	gates   map[string]*GateCount
	reasons map[ReasonCount]int
	budgets *fleet.Budgets
	// anyReported is set once a node has been seen on which an agent has reported.
	anyReported bool
}

func newReportBuilder(ctx context.Context, c *cluster.Client, options Options) (*reportBuilder, error) {
	agents, err := fleet.ListAgents(ctx, c, "")
	if err != nil {
		return nil, err
	}
	b := &reportBuilder{
		Options: options, now: time.Now(), agents: agents,
		report: Report{States: map[fleet.State]int{}, Modes: map[nodeapi.Mode]int{}, Nodes: []Row{}},
		slots:  map[string][]fleet.Slot{}, gates: map[string]*GateCount{}, reasons: map[ReasonCount]int{}, budgets: fleet.NewBudgets(),
	}
	if agents.Forbidden {
		b.note(advice.CannotListAgents)
	}
	slots, err := fleet.ListSlots(ctx, c)
	if apierrors.IsForbidden(err) {
		b.note("You may not list Leases in all namespaces, so the budget in use is not shown.")
		b.budgets = nil
	} else if err != nil {
		return nil, err
	}
	for _, slot := range slots {
		b.slots[slot.Node] = append(b.slots[slot.Node], slot)
		b.budgets.AddSlot(slot)
	}
	return b, nil
}

func (b *reportBuilder) note(text string) { b.report.Notes = append(b.report.Notes, text) }

func (b *reportBuilder) add(n fleet.Node) {
	agentProblem := b.agents.Problem(n, b.now)
	row := newRow(n, agentProblem)
	b.anyReported = b.anyReported || n.Reported()
	b.report.Total++
	b.report.States[row.State]++
	if b.All || row.needsAttention() {
		b.report.Nodes = append(b.report.Nodes, row)
	}
	seen := map[ReasonCount]bool{}
	for _, p := range row.Problems {
		if key := (ReasonCount{Probe: p.Probe, Reason: p.Reason}); !seen[key] {
			seen[key] = true
			b.reasons[key]++
		}
	}
	for _, slot := range b.slots[n.Name] {
		if slot.LeakedBy(n, agentProblem) {
			b.report.Leaked = append(b.report.Leaked, slot)
		}
	}
	if agentProblem == nil {
		b.report.Modes[n.Summary.Mode]++
		b.report.Rulesets.Add(n)
	}
	gates := n.Verdicts(agentProblem).Gates
	b.addGates(n, gates)
	if b.budgets != nil {
		b.budgets.AddNode(n, gates)
	}
}

func (b *reportBuilder) addGates(n fleet.Node, gates []nodeapi.Gate) {
	for _, g := range gates {
		count := b.gates[g.Name]
		if count == nil {
			count = &GateCount{Gate: g.Name, States: map[nodeapi.GateState]int{}, Taints: map[fleet.TaintState]int{}}
			b.gates[g.Name] = count
		}
		count.States[g.State]++
		if taintState := n.TaintState(g); taintState != "" {
			count.Taints[taintState]++
		}
	}
}

func (b *reportBuilder) finish(ctx context.Context, c *cluster.Client) (*Report, error) {
	r := &b.report
	size := r.Total
	if b.Selector != "" {
		if r.Total == 0 {
			return nil, advice.NoMatch(b.Selector)
		}
		var err error
		if size, err = c.CountNodes(ctx); err != nil {
			return nil, fmt.Errorf("count the Nodes: %w", err)
		}
	}
	if !b.anyReported {
		b.note(fmt.Sprintf("So far, %v.", advice.ErrNotInstalled))
	}
	r.Budgets = []*fleet.Budget{}
	if b.budgets != nil {
		r.Budgets = b.budgets.List(size)
	}
	r.Gates = slices.AppendSeq([]*GateCount{}, maps.Values(b.gates))
	slices.SortFunc(r.Gates, func(a, b *GateCount) int { return cmp.Compare(a.Gate, b.Gate) })
	r.Reasons = []*ReasonCount{}
	for reason, nodes := range b.reasons {
		reason.Nodes = nodes
		r.Reasons = append(r.Reasons, &reason)
	}
	slices.SortFunc(r.Reasons, func(a, b *ReasonCount) int {
		return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Probe, b.Probe))
	})
	slices.SortFunc(r.Nodes, func(a, b Row) int { return cmp.Or(a.State.Compare(b.State), cmp.Compare(a.Name, b.Name)) })
	return r, nil
}
