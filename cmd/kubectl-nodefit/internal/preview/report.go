package preview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// maxExamples is how many nodes are named for each thing that is untold.
const maxExamples = 3

// A Report has the pools with the most newly failing nodes first.
type Report struct {
	Ruleset int     `json:"ruleset"`
	Pools   []*Pool `json:"pools"`
}

// A Pool sums up its nodes. Each is in at most one of the lists.
type Pool struct {
	// Name is empty for the nodes that have no pool.
	Name           string   `json:"pool"`
	Nodes          int      `json:"nodes"`
	NewlyFailing   []string `json:"newlyFailing,omitempty"`
	AlreadyFailing []string `json:"alreadyFailing,omitempty"`
	// Recovering nodes fail today, and nothing that is known would fail them under the file.
	Recovering []string `json:"recovering,omitempty"`
	Refusing   []string `json:"refusing,omitempty"`
	// WithUntold counts the nodes of which something is untold, whichever list they are in.
	WithUntold int              `json:"withUntold"`
	Failures   []*SharedFailure `json:"failures,omitempty"`
	Untold     []*SharedUntold  `json:"untold,omitempty"`

	failures map[failureKey]*SharedFailure
	untold   map[Untold]*SharedUntold
}

// A SharedFailure has every node of a pool that fails in one way.
type SharedFailure struct {
	Failure
	Nodes []string `json:"nodes"`
}

// A SharedUntold counts the nodes of a pool that do not tell one thing, and names a few.
type SharedUntold struct {
	Untold
	Count    int      `json:"count"`
	Examples []string `json:"examples"`
}

type failureKey struct {
	isNew                     bool
	probe, reason, why, gates string
	effect                    Effect
}

// Pools adds up forecasts. The zero value is ready to use.
type Pools struct {
	byName map[string]*Pool
}

// Add counts one node.
func (all *Pools) Add(node string, f Forecast) {
	if all.byName == nil {
		all.byName = map[string]*Pool{}
	}
	p := all.byName[f.Pool]
	if p == nil {
		p = &Pool{Name: f.Pool, failures: map[failureKey]*SharedFailure{}, untold: map[Untold]*SharedUntold{}}
		all.byName[f.Pool] = p
	}
	p.Nodes++
	switch {
	case f.Refused != "":
		p.Refusing = append(p.Refusing, node)
	case f.FailsAnew():
		p.NewlyFailing = append(p.NewlyFailing, node)
	case len(f.Failures) > 0:
		p.AlreadyFailing = append(p.AlreadyFailing, node)
	case f.FailsToday:
		p.Recovering = append(p.Recovering, node)
	}
	for _, failure := range f.Failures {
		p.addFailure(node, failure)
	}
	for _, untold := range f.Untold {
		p.addUntold(node, untold)
	}
	if len(f.Untold) > 0 {
		p.WithUntold++
	}
}

func (p *Pool) addFailure(node string, f Failure) {
	key := failureKey{f.New, f.Probe, f.Reason, f.Why, strings.Join(f.Gates, ","), f.Effect}
	shared := p.failures[key]
	if shared == nil {
		shared = &SharedFailure{Failure: f}
		p.failures[key], p.Failures = shared, append(p.Failures, shared)
	}
	// A node may have one reason on several parts.
	if last := len(shared.Nodes) - 1; last < 0 || shared.Nodes[last] != node {
		shared.Nodes = append(shared.Nodes, node)
	}
}

func (p *Pool) addUntold(node string, u Untold) {
	shared := p.untold[u]
	if shared == nil {
		shared = &SharedUntold{Untold: u}
		p.untold[u], p.Untold = shared, append(p.Untold, shared)
	}
	shared.Count++
	if len(shared.Examples) < maxExamples {
		shared.Examples = append(shared.Examples, node)
	}
}

// Report puts the pools, and what each has, in order.
func (all *Pools) Report(file File) *Report {
	r := &Report{Ruleset: file.Ruleset(), Pools: slices.AppendSeq([]*Pool{}, maps.Values(all.byName))}
	slices.SortFunc(r.Pools, func(a, b *Pool) int {
		return cmp.Or(cmp.Compare(len(b.NewlyFailing), len(a.NewlyFailing)), cmp.Compare(a.Name, b.Name))
	})
	for _, p := range r.Pools {
		slices.SortStableFunc(p.Failures, func(a, b *SharedFailure) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
		slices.SortStableFunc(p.Untold, func(a, b *SharedUntold) int { return cmp.Compare(b.Count, a.Count) })
	}
	return r
}
