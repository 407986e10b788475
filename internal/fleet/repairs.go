package fleet

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// Repairs is what the controller remembers of a node, in nodeapi.RepairAnnotation. Its JSON may only gain keys.
type Repairs struct {
	// Step is what the latest repair does, or did last.
	Step RepairStep `json:"step,omitzero"`
	// Attempts are the Jobs that have been run, the oldest first.
	Attempts []RepairAttempt `json:"attempts,omitempty"`
	// Ticket is set from when a person is asked for, until the node is well again.
	Ticket *RepairTicket `json:"ticket,omitempty"`
}

// A RepairStep is one remedy for one fault.
type RepairStep struct {
	Probe  string `json:"probe"`
	Reason string `json:"reason"`
	// Subjects are those of the probe's failures, such as the GPUs to reset.
	Subjects []string `json:"subjects,omitempty"`
	// Action is "reset", "reboot" or "replace", or empty if the node is only drained for a person.
	Action string `json:"action,omitempty"`
}

// A RepairAttempt is a step whose Job has been made.
type RepairAttempt struct {
	RepairStep
	Time time.Time `json:"time"`
	Job  string    `json:"job"`
	// Failure is empty if the node passed afterwards, and while the attempt is under way.
	Failure string `json:"failure,omitempty"`
}

// A RepairTicket asks a person to look at a node.
type RepairTicket struct {
	Opened time.Time `json:"opened"`
	Probe  string    `json:"probe"`
	Reason string    `json:"reason"`
	Why    string    `json:"why"`
	// Drain is set if the node is to be taken out of service, and HandedOver once it has been.
	Drain      bool `json:"drain,omitempty"`
	HandedOver bool `json:"handedOver,omitempty"`
	// RepairFailed is set if the controller has tried first.
	RepairFailed bool `json:"repairFailed,omitempty"`
	// Sent is when the webhook accepted it.
	Sent time.Time `json:"sent,omitzero"`
}

// RepairsOf returns the zero value if the annotation is missing, or cannot be read.
func RepairsOf(node *corev1.Node) (r Repairs) {
	if text, ok := node.Annotations[nodeapi.RepairAnnotation]; !ok || json.Unmarshal([]byte(text), &r) != nil {
		return Repairs{}
	}
	return r
}

// Record puts r on a Node.
func (r Repairs) Record(node *corev1.Node) {
	text, _ := json.Marshal(r) // it cannot fail: there are only strings, bools and times
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodeapi.RepairAnnotation, string(text))
}

// Since returns the attempts that began after a moment.
func (r Repairs) Since(t time.Time) []RepairAttempt {
	return slices.DeleteFunc(slices.Clone(r.Attempts), func(a RepairAttempt) bool { return !a.Time.After(t) })
}
