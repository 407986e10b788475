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
	for i, e := range h.Entries {
		// A taint follows its gate's closing within moments, and the annotation hears of it only at the next change.
		if e.Kind == nodeapi.ClosedEntry && e.Open() && e.Tainted.IsZero() && n.HasTaint(n.FailedPrefix()+e.Gate) {
			h.Entries[i].Tainted = e.Time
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
