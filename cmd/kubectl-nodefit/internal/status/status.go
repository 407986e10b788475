// Package status sums up the fleet.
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
	// All gives nodes that are ok a row too.
	All bool
}

// A Report is the fleet at a glance. Its modes and gates count only nodes that are watched.
type Report struct {
	Total   int                  `json:"total"`
	States  map[fleet.State]int  `json:"states"`
	Modes   map[nodeapi.Mode]int `json:"modes"`
	Gates   []*GateCount         `json:"gates"`
	Reasons []*ReasonCount       `json:"reasons"`
	Budgets []*fleet.Budget      `json:"budgets"`
	Leaked  []fleet.Slot         `json:"leakedSlots,omitempty"`
	Nodes   []Row                `json:"nodes"`
	Notes   []string             `json:"notes,omitempty"`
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
	t, err := newTally(ctx, c, options)
	if err != nil {
		return nil, err
	}
	if _, err := c.EachNode(ctx, options.Selector, func(node *corev1.Node) { t.add(fleet.Read(node)) }); err != nil {
		return nil, err
	}
	return t.finish(ctx, c)
}

// A tally builds a Report a node at a time.
type tally struct {
	Options
	report   Report
	now      time.Time
	agents   *fleet.Agents
	slots    map[string][]fleet.Slot // by node
	gates    map[string]*GateCount
	reasons  map[ReasonCount]int
	budgets  fleet.Budgets
	reported bool
}

func newTally(ctx context.Context, c *cluster.Client, options Options) (*tally, error) {
	agents, err := fleet.ListAgents(ctx, c, "")
	if err != nil {
		return nil, err
	}
	t := &tally{
		Options: options, now: time.Now(), agents: agents,
		report: Report{States: map[fleet.State]int{}, Modes: map[nodeapi.Mode]int{}, Nodes: []Row{}},
		slots:  map[string][]fleet.Slot{}, gates: map[string]*GateCount{}, reasons: map[ReasonCount]int{}, budgets: fleet.Budgets{},
	}
	if agents.Forbidden {
		t.note(advice.CannotListAgents)
	}
	slots, err := fleet.ListSlots(ctx, c)
	if apierrors.IsForbidden(err) {
		t.note("You may not list Leases in all namespaces, so the budget in use is not shown.")
		t.budgets = nil
	} else if err != nil {
		return nil, err
	}
	for _, slot := range slots {
		t.slots[slot.Node] = append(t.slots[slot.Node], slot)
		t.budgets.AddSlot(slot)
	}
	return t, nil
}

func (t *tally) note(text string) { t.report.Notes = append(t.report.Notes, text) }

func (t *tally) add(n fleet.Node) {
	agentProblem := t.agents.Problem(n, t.now)
	row := newRow(n, agentProblem)
	t.reported = t.reported || n.Reported()
	t.report.Total++
	t.report.States[row.State]++
	if t.All || row.State != fleet.OK {
		t.report.Nodes = append(t.report.Nodes, row)
	}
	seen := map[ReasonCount]bool{}
	for _, p := range row.Problems {
		if key := (ReasonCount{Probe: p.Probe, Reason: p.Reason}); !seen[key] {
			seen[key] = true
			t.reasons[key]++
		}
	}
	for _, slot := range t.slots[n.Name] {
		if slot.LeakedBy(n, agentProblem) {
			t.report.Leaked = append(t.report.Leaked, slot)
		}
	}
	if agentProblem == nil {
		t.addGates(n)
	}
}

func (t *tally) addGates(n fleet.Node) {
	t.report.Modes[n.Summary.Mode]++
	for _, g := range n.Summary.Gates {
		count := t.gates[g.Name]
		if count == nil {
			count = &GateCount{Gate: g.Name, States: map[nodeapi.GateState]int{}, Taints: map[fleet.TaintState]int{}}
			t.gates[g.Name] = count
		}
		count.States[g.State]++
		if taintState := n.TaintState(g); taintState != "" {
			count.Taints[taintState]++
		}
		if g.State == nodeapi.Closed && t.budgets != nil {
			t.budgets.AddClosedGate(n, g)
		}
	}
}

func (t *tally) finish(ctx context.Context, c *cluster.Client) (*Report, error) {
	r := &t.report
	size := r.Total
	if t.Selector != "" {
		if r.Total == 0 {
			return nil, advice.NoMatch(t.Selector)
		}
		var err error
		if size, err = c.CountNodes(ctx); err != nil {
			return nil, fmt.Errorf("count the Nodes: %w", err)
		}
	}
	if !t.reported {
		t.note(fmt.Sprintf("So far, %v.", advice.ErrNotInstalled))
	}
	r.Budgets = t.budgets.List(size)
	r.Gates = slices.AppendSeq([]*GateCount{}, maps.Values(t.gates))
	slices.SortFunc(r.Gates, func(a, b *GateCount) int { return cmp.Compare(a.Gate, b.Gate) })
	r.Reasons = []*ReasonCount{}
	for reason, nodes := range t.reasons {
		reason.Nodes = nodes
		r.Reasons = append(r.Reasons, &reason)
	}
	slices.SortFunc(r.Reasons, func(a, b *ReasonCount) int {
		return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Probe, b.Probe))
	})
	slices.SortFunc(r.Nodes, func(a, b Row) int { return cmp.Or(a.State.Compare(b.State), cmp.Compare(a.Name, b.Name)) })
	return r, nil
}
