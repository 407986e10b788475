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
	Worked   Phase = "worked"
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
}

// MaintenanceOf returns a Node's last record, and whether that maintenance is still in progress.
func MaintenanceOf(node *corev1.Node) (m Maintenance, inProgress bool) {
	text, ok := node.Annotations[MaintenanceAnnotation]
	if !ok || json.Unmarshal([]byte(text), &m) != nil {
		return Maintenance{}, false
	}
	m.Reason, m.By = nodeapi.Clean(m.Reason), nodeapi.Clean(m.By)
	return m, m.Phase != Released
}

// Record puts m on a Node.
func (m Maintenance) Record(node *corev1.Node) {
	text, _ := json.Marshal(m) // it cannot fail: there are only strings, a bool and a time
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, MaintenanceAnnotation, string(text))
}
