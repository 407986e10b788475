// Package ticket says what someone who has never heard of nodefit needs to know in order to repair a
// machine. The plugin prints it, and the controller sends it to a webhook. All of it comes from the Node.
package ticket

import (
	"cmp"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Ticket describes one node. Its JSON is a public format.
type Ticket struct {
	Node string    `json:"node"`
	Made time.Time `json:"made"`
	// Reported is when the agent last changed its report.
	Reported time.Time `json:"reported,omitzero"`
	// Unwatched says why the report may be out of date.
	Unwatched *fleet.AgentProblem `json:"unwatched,omitempty"`
	Machine   nodeapi.Part        `json:"machine,omitzero"`
	// ProviderID is the cloud's or the provisioner's name for the machine.
	ProviderID string `json:"providerID,omitempty"`
	Kernel     string `json:"kernel,omitempty"`
	OS         string `json:"os,omitempty"`
	Cordoned   bool   `json:"cordoned,omitempty"`
	// Faults are those that stand, worst first. Earlier are those that have ended, and the parts that were replaced.
	Faults  []Fault                `json:"faults"`
	Earlier []nodeapi.HistoryEntry `json:"earlier"`
	// Parts is the whole inventory, with each part's firmware.
	Parts []nodeapi.ListedPart `json:"parts"`
	Notes []string             `json:"notes,omitempty"`

	// maintenance and noBMC choose the steps to take before the work.
	maintenance fleet.Maintenance
	noBMC       bool
}

// A Fault is a warning or a failure.
type Fault struct {
	Probe    string       `json:"probe"`
	Reason   string       `json:"reason"`
	Severity string       `json:"severity"`
	Subject  string       `json:"subject,omitempty"`
	Part     nodeapi.Part `json:"part,omitzero"`
	Evidence string       `json:"evidence"`
	Since    time.Time    `json:"since"`
	Action   string       `json:"action,omitempty"`
	Remedy   string       `json:"remedy,omitempty"`
	// Clears completes the sentence "It clears ...".
	Clears string `json:"clears,omitempty"`
}

// New makes the ticket of a node on which an agent has reported.
func New(n fleet.Node, problem *fleet.AgentProblem, now time.Time) *Ticket {
	t := &Ticket{
		Node: n.Name, Made: now.UTC().Truncate(time.Second), Unwatched: problem,
		Machine: n.Parts().Machine(), ProviderID: n.Spec.ProviderID, Cordoned: n.Spec.Unschedulable,
		Kernel: n.Status.NodeInfo.KernelVersion, OS: n.Status.NodeInfo.OSImage,
		Faults: []Fault{}, Earlier: []nodeapi.HistoryEntry{}, Parts: append([]nodeapi.ListedPart{}, n.Parts()...),
	}
	t.Machine.Model = n.Model()
	t.maintenance, _ = fleet.MaintenanceOf(n.Node)
	if n.Summary != nil {
		t.Reported = n.Summary.Time(n.Summary.At)
		bmc, _ := n.Summary.Probe("bmc")
		t.noBMC = bmc.Status == nodeapi.Absent
	}
	h, err := n.History()
	switch {
	case err != nil:
		t.Notes = append(t.Notes, "Earlier faults are not known: "+err.Error()+".")
	case h.Version == 0:
		t.Notes = append(t.Notes, "Earlier faults are not known: the Node has no history.")
	case !h.Dropped.IsZero():
		t.Notes = append(t.Notes, "There were more failures up to "+h.Dropped.UTC().Format(time.RFC3339)+" than are listed.")
	}
	// A dead agent's last word is just what is wanted here, unless the Node contradicts it.
	t.addFaults(n.Verdicts(n.AnnotationProblem(now)), h.Entries)
	for _, e := range h.Entries {
		if e.Kind == nodeapi.ReplacedEntry || e.Kind == nodeapi.FindingEntry && !slices.ContainsFunc(t.Faults, func(f Fault) bool { return f.isOpenAs(e) }) {
			t.Earlier = append(t.Earlier, e)
		}
	}
	return t
}

func (t *Ticket) addFaults(s *nodeapi.Summary, entries []nodeapi.HistoryEntry) {
	for _, p := range s.Probes {
		for _, f := range p.Findings {
			if !f.IsFault() {
				continue
			}
			fault := Fault{
				Probe: p.Name, Reason: f.Reason, Severity: f.Severity, Subject: f.Subject, Part: f.Part, Evidence: f.Detail(),
				Since: s.Time(p.Since), Action: f.Action, Remedy: f.Remedy,
			}
			if f.Clears != "" {
				fault.Clears = f.Clears.HowItClears(f.Part)
			}
			if i := slices.IndexFunc(entries, fault.isOpenAs); i >= 0 {
				fault.Since = entries[i].Time // it may have stood through reboots
			}
			t.Faults = append(t.Faults, fault)
		}
	}
	urgency := func(f Fault) int {
		return slices.Index([]string{"none", "inspect", "reset", "reboot", "replace"}, f.Action)
	}
	slices.SortStableFunc(t.Faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(urgency(b), urgency(a))) // "fail" sorts before "warn"
	})
}

func (f Fault) isOpenAs(e nodeapi.HistoryEntry) bool {
	return e.Open() && e.Probe == f.Probe && e.Reason == f.Reason && (e.Subject == f.Subject || f.Part.Serial != "" && e.Part.Serial == f.Part.Serial)
}
