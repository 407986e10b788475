package fleet

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// MaintenanceAnnotation holds a Maintenance.
	MaintenanceAnnotation = nodeapi.MaintenanceAnnotation
	// MaintenanceReason is the reason of the Node conditions that maintenance sets.
	// Other tools set the same conditions, and only the reason tells ours apart.
	MaintenanceReason = "NodefitMaintenance"
)

// A Phase is how far a node's maintenance has come.
type Phase string

const (
	// Planned nodes still take pods.
	Planned  Phase = "planned"
	Draining Phase = "draining"
	Drained  Phase = "drained"
	// Worked means that the operator's command has succeeded.
	Worked Phase = "worked"
	// Soaking nodes are back in service, and their wave watches them for a while.
	Soaking  Phase = "soaking"
	Released Phase = nodeapi.MaintenanceReleased
)

// Maintenance is the record of a node's maintenance. It is kept on the Node, so
// that work which one process began can be finished by another.
type Maintenance struct {
	Reason string `json:"reason"`
	By     string `json:"by,omitempty"`
	Phase  Phase  `json:"phase"`
	// Since is when it was planned, or once released, when it ended.
	Since time.Time `json:"since"`
	// Cordoned is set if maintenance placed the cordon, and so may lift it.
	Cordoned bool `json:"cordoned,omitempty"`
	// BootID is that of the boot in which the node was drained, or the operator's command last began.
	BootID string `json:"bootID,omitempty"`

	// Owner is the one run that may act on the node.
	Owner Owner `json:"owner,omitzero"`
	// Attempt counts the tries at the work, from 0. Work names the Job or the command that this attempt has started.
	Attempt int    `json:"attempt,omitempty"`
	Work    string `json:"work,omitempty"`
	// SoakUntil is the end of the phase Soaking.
	SoakUntil time.Time `json:"soakUntil,omitzero"`
	// Failure says why the owner has stopped at this node, and left it to a person.
	Failure string `json:"failure,omitempty"`
	// ChecksFailed is set if the work succeeded, and the node then failed. It may pass later only because someone has undone the work.
	ChecksFailed bool `json:"checksFailed,omitempty"`
	// Proven is set in a released record if the run saw the work succeed, pass its checks, and soak if it was to. The node then counts as a canary.
	Proven bool `json:"proven,omitempty"`
	// Earlier is the record that a repair puts back when it ends, so that a wave still knows that it has done the node.
	Earlier *Maintenance `json:"earlier,omitempty"`
}

// An Owner is a run that takes nodes through maintenance. The first release leaves it out.
type Owner struct {
	Kind OwnerKind `json:"kind"`
	ID   string    `json:"id,omitempty"`
}

// An OwnerKind says which program carries out a run.
type OwnerKind string

const (
	// ByCommand is one process of the plugin.
	ByCommand OwnerKind = "command"
	// ByWave is a wave that the controller carries out.
	ByWave OwnerKind = "wave"
	// ByRepair is the controller's repair of a fault.
	ByRepair OwnerKind = nodeapi.RepairOwner
)

// InProgress is false for the zero value too.
func (m Maintenance) InProgress() bool { return m.Phase != "" && m.Phase != Released }

// IsOut reports whether the node has been taken out of service, and not put back.
func (m Maintenance) IsOut() bool { return m.InProgress() && m.Phase != Planned && m.Phase != Soaking }

// NeedsTurn reports whether the node has yet to be cordoned, under the limits. One that someone has
// uncordoned before its work began has given up its place.
func (m Maintenance) NeedsTurn(cordoned bool) bool {
	return m.Phase == Planned || !cordoned && m.Work == "" && (m.Phase == Draining || m.Phase == Drained)
}

// LeftToAPerson reports whether the controller has given up repairing the node.
func (m Maintenance) LeftToAPerson() bool { return m.Owner.Kind == ByRepair && m.Failure != "" }

// Fail notes why the owner has stopped at this node.
func (m *Maintenance) Fail(cause error) {
	m.Failure = nodeapi.Clean(cause.Error())
	m.ChecksFailed = m.Phase == Worked || m.Phase == Soaking
}

// Retry readies the record for another attempt. Work that has succeeded is not repeated.
func (m *Maintenance) Retry() {
	m.Attempt++
	m.Work, m.Failure, m.SoakUntil = "", "", time.Time{}
}

// MaintenanceOf returns a Node's last record, and whether that maintenance is still in progress.
func MaintenanceOf(node *corev1.Node) (m Maintenance, inProgress bool) {
	text, ok := node.Annotations[MaintenanceAnnotation]
	if !ok || json.Unmarshal([]byte(text), &m) != nil {
		return Maintenance{}, false
	}
	m.Reason, m.By, m.Failure = nodeapi.Clean(m.Reason), nodeapi.Clean(m.By), nodeapi.Clean(m.Failure)
	return m, m.Phase != Released
}

// Record puts m on a Node.
func (m Maintenance) Record(node *corev1.Node) {
	text, _ := json.Marshal(m) // it cannot fail: there are only strings, numbers and times
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, MaintenanceAnnotation, string(text))
}
