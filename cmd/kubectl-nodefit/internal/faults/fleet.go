package faults

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/pool"
)

// Options choose the nodes and the period.
type Options struct {
	Selector, PoolLabel string
	Since, Until        time.Time
}

// A Report sums up the faults that stood at any time in a period. Each list has the worst first.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Total Group     `json:"total"`
	// The groups by reason have no times: several reasons may keep a node out at once.
	ByReason []*Group `json:"byReason"`
	ByModel  []*Group `json:"byModel"`
	ByPool   []*Group `json:"byPool"`
	// Affected are the nodes that failed, or whose gates closed.
	Affected []NodeFaults `json:"affected"`
	// Incomplete are the nodes that had more failures than fit on the Node. WithoutHistory are not counted.
	Incomplete     []string `json:"incomplete,omitempty"`
	WithoutHistory []string `json:"withoutHistory,omitempty"`
}

// A Tally is what some faults add up to.
type Tally struct {
	Failures int `json:"failures"`
	Warnings int `json:"warnings"`
	// Closed is the time with any gate closed. OutOfService is the part of it with the gate's taint on.
	Closed       nodeapi.Seconds `json:"closedSeconds"`
	OutOfService nodeapi.Seconds `json:"outOfServiceSeconds"`
}

func (t Tally) compare(other Tally) int {
	return cmp.Or(cmp.Compare(other.Failures, t.Failures), cmp.Compare(other.Closed, t.Closed), cmp.Compare(other.Warnings, t.Warnings))
}

// A Group is the nodes of one model or pool, or those that had one reason.
type Group struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
	// Faulty counts those with a warning or a failure.
	Faulty int `json:"faulty"`
	Tally
}

func (g *Group) add(t Tally) {
	g.Nodes++
	if t.Failures+t.Warnings > 0 {
		g.Faulty++
	}
	g.Failures, g.Warnings = g.Failures+t.Failures, g.Warnings+t.Warnings
	g.Closed, g.OutOfService = g.Closed+t.Closed, g.OutOfService+t.OutOfService
}

type groups map[string]*Group

func (all groups) add(name string, t Tally) {
	if all[name] == nil {
		all[name] = &Group{Name: name}
	}
	all[name].add(t)
}

func (all groups) sorted() []*Group {
	list := slices.AppendSeq([]*Group{}, maps.Values(all))
	slices.SortFunc(list, func(a, b *Group) int { return cmp.Or(a.compare(b.Tally), cmp.Compare(a.Name, b.Name)) })
	return list
}

// NodeFaults are one node's.
type NodeFaults struct {
	Node string `json:"node"`
	Tally
	// Outages counts the separate times with a gate closed.
	Outages int `json:"outages"`
	// KeepsComingBack is set if there were several, or if one reason failed one subject several times.
	KeepsComingBack bool `json:"keepsComingBack,omitempty"`
	// Reasons are those of its failures.
	Reasons []string `json:"reasons,omitempty"`
}

// ReadFleet sums up the selected nodes.
func ReadFleet(ctx context.Context, c *cluster.Client, options Options) (*Report, error) {
	r := &Report{Since: options.Since, Until: options.Until, Total: Group{Name: "all"}, Affected: []NodeFaults{}}
	reasons, models, pools := groups{}, groups{}, groups{}
	err := lookup.Selection{Selector: options.Selector}.EachNode(ctx, c, func(n fleet.Node) {
		h, err := n.History()
		if err != nil || h.Version == 0 {
			r.WithoutHistory = append(r.WithoutHistory, n.Name)
			return
		}
		if h.Dropped.After(options.Since) {
			r.Incomplete = append(r.Incomplete, n.Name)
		}
		faults, byReason := sumUp(h, options.Since, options.Until)
		for reason, t := range byReason {
			reasons.add(reason, t)
		}
		r.Total.add(faults.Tally)
		models.add(n.Model(), faults.Tally)
		pools.add(pool.Of(n.Labels, options.PoolLabel), faults.Tally)
		if faults.Failures+faults.Outages > 0 {
			r.Affected = append(r.Affected, faults)
		}
	})
	r.ByReason, r.ByModel, r.ByPool = reasons.sorted(), models.sorted(), pools.sorted()
	slices.SortStableFunc(r.Affected, func(a, b NodeFaults) int {
		return cmp.Or(cmp.Compare(b.OutOfService, a.OutOfService), cmp.Compare(b.Closed, a.Closed), a.compare(b.Tally))
	})
	return r, err
}
