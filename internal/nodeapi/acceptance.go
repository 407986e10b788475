package nodeapi

import (
	"maps"
	"slices"
	"strings"
)

const (
	// AcceptanceName is that of the gate that waits for a node's tests, and of the probe that shows their result.
	AcceptanceName      = "acceptance"
	AcceptanceCondition = Prefix + "AcceptanceReady"
	// AcceptAnnotation asks for the tests. The agent acts once on each new value.
	AcceptAnnotation = Prefix + "accept"
	// AcceptanceAnnotation is the controller's record of the tests. The agent only reads it.
	AcceptanceAnnotation = Prefix + "acceptance"
)

// Acceptance is the agent's side of the acceptance tests. The agent decides when they are needed,
// and the controller runs them.
type Acceptance struct {
	// Demand is the latest need for tests. It is zero on a node that has never had one.
	Demand Demand `json:"demand,omitzero"`
	// Due is set while the demand has been neither passed, failed nor waived.
	Due bool `json:"due,omitempty"`
	// Held is set while another gate keeps the node from being tested.
	Held bool `json:"held,omitempty"`
	// Until is when the gate stops waiting for the tests. It then opens, unless HoldsAfter is set.
	// While the node is held there is no such moment, and Left is the time that remains.
	Until      Seconds `json:"until,omitempty"`
	Left       Seconds `json:"left,omitempty"`
	HoldsAfter bool    `json:"holdsAfter,omitempty"`
	// Failed is set from a failure until a pass or a waiver, even if the Node loses its record.
	Failed bool `json:"failed,omitempty"`
	// Hardware is as it was at the latest demand, or when the gate was switched on.
	Hardware Hardware `json:"hardware,omitempty"`
	// Request is the last value of AcceptAnnotation that was acted on.
	Request string `json:"request,omitempty"`
	// Waived is the id of a result that a person has acknowledged.
	Waived string `json:"waived,omitempty"`
	// Repaired is set from a reboot that was meant to mend a fault, until it has become a demand.
	Repaired bool `json:"repaired,omitempty"`
}

// A Demand is one need for tests.
type Demand struct {
	// ID is named by the result that answers it. For a request, it is the value of AcceptAnnotation.
	ID string `json:"id"`
	// Why completes the words "the tests are due because".
	Why string `json:"why"`
	// Begun is set once the controller has started on it.
	Begun bool `json:"begun,omitempty"`
	// Overdue is set once the gate has stopped waiting for it.
	Overdue bool `json:"overdue,omitempty"`
	// Waived is set once a person has accepted the node without the tests.
	Waived bool `json:"waived,omitempty"`
}

// Requested reports whether the demand is a person's or a release's, and not the agent's own.
func (a Acceptance) Requested() bool { return a.Demand.ID != "" && a.Demand.ID == a.Request }

// Hardware has a digest for each kind of part that a probe lists, under a key such as "drive/nvme".
type Hardware map[string]string

// Or returns a new map with the entries of h, and those of other that h lacks.
func (h Hardware) Or(other Hardware) Hardware {
	both := Hardware{}
	maps.Copy(both, other)
	maps.Copy(both, h)
	return both
}

// ChangedIn lists the kinds of part that differ. It passes over an entry that only one side has:
// a probe has been switched on or off, or cannot tell.
func (h Hardware) ChangedIn(now Hardware) (kinds []string) {
	for key, digest := range now {
		if kind, _, _ := strings.Cut(key, "/"); h[key] != "" && h[key] != digest {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}
