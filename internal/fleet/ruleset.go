package fleet

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
)

// FirstRelease reports whether the node's agent is of the first release. Such an
// agent has only ruleset 1, cannot preview another, and rejects the config key "ruleset".
func (n Node) FirstRelease() bool { return n.Summary != nil && n.Summary.Ruleset == 0 }

// Ruleset returns the ruleset in force, or 0 if the node has no report.
func (n Node) Ruleset() int {
	if n.Summary == nil {
		return 0
	}
	return max(1, n.Summary.Ruleset)
}

// NewerRuleset returns what a newer ruleset would change on the node, or nil if its agent knows of none.
func (n Node) NewerRuleset() *nodeapi.RulesetPreview {
	if n.Summary == nil || n.Summary.NewerRuleset == nil || n.Summary.NewerRuleset.Ruleset <= n.Ruleset() {
		return nil
	}
	return n.Summary.NewerRuleset
}

// Rulesets adds up the rulesets of some watched nodes. The zero value is ready to use.
type Rulesets struct {
	// InForce counts the nodes on each ruleset.
	InForce map[int]int `json:"inForce,omitempty"`
	// FirstRelease counts the nodes whose agent is of the first release. They are on ruleset 1.
	FirstRelease int `json:"firstReleaseAgents"`
	// Newer has each ruleset that some agent previews, oldest first. There is
	// more than one only while agents of different releases run side by side.
	Newer []*NewerRuleset `json:"newer,omitempty"`
}

// A NewerRuleset says what adopting a ruleset would do now.
type NewerRuleset struct {
	Ruleset int `json:"ruleset"`
	// Previewed counts the nodes that say what it would do.
	Previewed int `json:"previewed"`
	// WouldClose has the nodes on which it would close a gate.
	WouldClose []AffectedNode `json:"wouldClose"`
}

// An AffectedNode is one on which a newer ruleset would close gates. A taint
// would follow only in enforce mode, and only as far as the budget allows.
type AffectedNode struct {
	Node  string                `json:"node"`
	Mode  nodeapi.Mode          `json:"mode"`
	Gates []nodeapi.GatePreview `json:"gates"`
}

// Add counts a watched node.
func (r *Rulesets) Add(n Node) {
	if r.InForce == nil {
		r.InForce = map[int]int{}
	}
	r.InForce[n.Ruleset()]++
	if n.FirstRelease() {
		r.FirstRelease++
	}
	preview := n.NewerRuleset()
	if preview == nil {
		return
	}
	i, found := slices.BinarySearchFunc(r.Newer, preview.Ruleset, func(newer *NewerRuleset, ruleset int) int { return cmp.Compare(newer.Ruleset, ruleset) })
	if !found {
		r.Newer = slices.Insert(r.Newer, i, &NewerRuleset{Ruleset: preview.Ruleset, WouldClose: []AffectedNode{}})
	}
	newer := r.Newer[i]
	newer.Previewed++
	if len(preview.WouldClose) > 0 {
		newer.WouldClose = append(newer.WouldClose, AffectedNode{Node: n.Name, Mode: n.Summary.Mode, Gates: preview.WouldClose})
	}
}

// NotPreviewed counts the nodes that are on an older ruleset than newer, and do not say what it would do.
func (r *Rulesets) NotPreviewed(newer *NewerRuleset) int {
	older := 0
	for ruleset, nodes := range r.InForce {
		if ruleset < newer.Ruleset {
			older += nodes
		}
	}
	return older - newer.Previewed
}
