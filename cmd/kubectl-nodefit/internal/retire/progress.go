package retire

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A CommandState says how far the operator's command has come. It is empty if none was started.
type CommandState string

const (
	// Started also stands for a command that has failed, or whose end was not seen.
	Started   CommandState = "started"
	Succeeded CommandState = "succeeded"
)

// progress is kept in nodeapi.RetirementAnnotation. The record's phase cannot serve: "worked"
// may be from an earlier firmware update, and is forgotten if someone uncordons the node.
type progress struct {
	// Since is that of the record, so that the progress of a retirement that was called off does not count.
	Since time.Time `json:"since"`
	// WasSchedulable is set if the node took pods until retire cordoned it.
	WasSchedulable bool         `json:"wasSchedulable,omitempty"`
	Command        CommandState `json:"command,omitempty"`
	// Deleting is set just before the Node is deleted.
	Deleting bool `json:"deleting,omitempty"`
}

// progressOf returns the zero value unless the node is being retired.
func progressOf(node *corev1.Node) progress {
	var p progress
	m, inProgress := fleet.MaintenanceOf(node)
	if !inProgress || json.Unmarshal([]byte(node.Annotations[nodeapi.RetirementAnnotation]), &p) != nil || !p.Since.Equal(m.Since) {
		return progress{}
	}
	return p
}

// readProgress also believes the archive, since the API server may have been out of reach when the command succeeded.
func (r *retirement) readProgress(node *corev1.Node) progress {
	p := progressOf(node)
	if a := r.archive; a != nil && a.Command == Succeeded && p.Command == Started && a.Since.Equal(p.Since) {
		p.Command = Succeeded
	}
	return p
}

// onlyDeletionRemains reports whether the machine is beyond saving, and has taken no pods since its drain.
func (r *retirement) onlyDeletionRemains(node *corev1.Node) bool {
	p := r.readProgress(node)
	m, _ := fleet.MaintenanceOf(node)
	drained := node.Spec.Unschedulable && (m.Phase == fleet.Drained || m.Phase == fleet.Worked)
	return drained && (p.Command == Succeeded || p.Deleting && node.DeletionTimestamp != nil)
}

// editNode changes the Node and its progress in one write, if this run still owns it.
func (r *retirement) editNode(ctx context.Context, change func(*progress, *corev1.Node)) error {
	return r.retry(ctx, func() error {
		return r.worker.EditRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) error {
			if node.UID != r.node.UID {
				return maintenance.ErrDeleted
			}
			p := r.readProgress(node)
			p.Since = m.Since
			change(&p, node)
			text, err := json.Marshal(p)
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodeapi.RetirementAnnotation, string(text))
			r.node = node
			return err
		})
	})
}

// refresh reads the Node again. It fails unless this run still owns it, and it is still cordoned.
func (r *retirement) refresh(ctx context.Context) error {
	if err := r.editNode(ctx, func(*progress, *corev1.Node) {}); err != nil {
		return err
	}
	if !r.node.Spec.Unschedulable {
		return maintenance.ErrUncordoned
	}
	return nil
}
