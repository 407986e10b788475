// Package wave takes many nodes through one maintenance, a few at a time, and stops at
// the first that fails or comes back worse. The plugin and the controller both run it.
//
// The terms:
//
//   - A Spec is what the operator has asked for.
//   - A Wave is the nodes that are maintained for one reason, in order.
//   - A Run works through a Wave, one Step at a time. All its progress is on the Nodes, so another can take over.
//   - The canaries are the first nodes. No other starts until they have passed, and soaked.
//   - A Detached wave is one that is stored in the cluster, for the controller to run.
package wave

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/window"
)

// A Spec says how a wave goes. A detached wave stores it, so its JSON may only gain keys.
type Spec struct {
	maintenance.Options
	// Release.Soak is for the canaries, or for every node if there are none.
	Release maintenance.ReleaseOptions `json:"release"`
	// CommandTimeout limits the work on one node.
	CommandTimeout time.Duration `json:"commandTimeout"`
	// Again repeats the work on nodes that were last maintained for the same reason.
	Again bool `json:"-"`

	// MaxUnavailable limits the nodes that are out, among those that the label selector Among matches.
	MaxUnavailable Share  `json:"maxUnavailable"`
	Among          string `json:"among,omitempty"`
	// IgnoreOtherRuns makes MaxUnavailable count only the wave's own nodes.
	IgnoreOtherRuns bool `json:"-"`
	// MaxPer limits the nodes that are out and share a value of a label, by the label's key.
	MaxPer map[string]Share `json:"maxPer,omitempty"`

	Canary int `json:"canary,omitempty"`
	// Windows are when a node may be started.
	Windows window.Set `json:"windows,omitempty"`
	// TurnTimeout is how long a run that has no node under way waits for a place or for room. 0 is for ever.
	TurnTimeout time.Duration `json:"-"`
}

// A Share is a number of nodes, or a percentage of the wave's.
type Share struct{ nodeapi.Limit }

// MarshalText writes "3" or "10%".
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// LabelKeys lists the labels that the wave's Targets must have kept.
func (s Spec) LabelKeys() []string {
	keys := slices.Collect(maps.Keys(s.MaxPer))
	requirements, _ := labels.ParseToRequirements(s.Among) // New reports the error
	for _, r := range requirements {
		keys = append(keys, r.Key())
	}
	return keys
}
