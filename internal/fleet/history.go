package fleet

import (
	"cmp"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// History decodes the history annotation. If there is none, the result has no version.
func (n Node) History() (nodeapi.History, error) {
	h, err := nodeapi.ReadHistory(n.Annotations)
	h.Node = n.Name
	if n.Summary != nil && n.Summary.Mode == nodeapi.Observe {
		return h, err // any taint is about to be lifted
	}
	for i, e := range h.Entries {
		// The annotation hears of a taint only at the next change.
		if e.Kind == nodeapi.ClosedEntry && e.Open() && e.Tainted.IsZero() && n.HasTaint(n.FailedPrefix()+e.Gate) {
			h.Entries[i].Tainted = e.GuessTainted(h.Entries)
		}
	}
	return h, err
}

// Parts returns the node's inventory, as its agent last reported it.
func (n Node) Parts() nodeapi.PartList {
	if n.Summary == nil {
		return nil
	}
	return n.Summary.Parts
}

// Model names the kind of machine, or is empty.
func (n Node) Model() string {
	features := n.Features()
	return cmp.Or(n.Parts().Machine().Model, strings.TrimSpace(features["platform.vendor"]+" "+features["platform.model"]))
}
