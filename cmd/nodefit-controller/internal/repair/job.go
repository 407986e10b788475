package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
)

func (r *reconciler) jobRunner(step fleet.RepairStep) nodejob.Runner {
	return nodejob.Runner{
		Client: r.live, Namespace: r.namespace, Template: r.config.template(step.Probe, step.Action), Timeout: r.config.JobTimeout,
		Env: map[string]string{
			"NODEFIT_ACTION": step.Action, "NODEFIT_PROBE": step.Probe, "NODEFIT_REASON": step.Reason,
			"NODEFIT_SUBJECTS": strings.Join(step.Subjects, "\n"),
		},
	}
}

// A repairJob is the maintenance.Command of one attempt.
type repairJob struct {
	runner   nodejob.Runner
	worker   *maintenance.Worker
	step     fleet.RepairStep
	patience time.Duration
	// failedAt is when a reboot's Job was first seen to have failed.
	failedAt time.Time
}

// Prepare counts the attempt before its Job can start.
func (j *repairJob) Prepare(ctx context.Context, node *corev1.Node, m fleet.Maintenance) (name string, err error) {
	if j.runner.Template == nil {
		return "", fmt.Errorf("the config no longer has a %s Job", j.step.Action)
	}
	if name, err = j.runner.Prepare(ctx, node, m); err != nil {
		return "", err
	}
	return name, j.worker.EditRecord(ctx, func(_ *fleet.Maintenance, node *corev1.Node) error {
		repairs := fleet.RepairsOf(node)
		if !slices.ContainsFunc(repairs.Attempts, func(a fleet.RepairAttempt) bool { return a.Job == name }) {
			repairs.Attempts = append(repairs.Attempts, fleet.RepairAttempt{RepairStep: j.step, Time: time.Now().UTC(), Job: name})
			repairs.Record(node)
		}
		return nil
	})
}

func (j *repairJob) Run(ctx context.Context, node, name string) (done bool, err error) {
	done, err = j.runner.Run(ctx, node, name)
	_, failed := errors.AsType[*nodejob.FailedError](err)
	switch {
	case failed && j.step.Action == reboot:
		return j.excuseIfRebooting(ctx, node, err)
	case done && j.step.Action == reset:
		err = j.worker.EditRecord(ctx, func(_ *fleet.Maintenance, node *corev1.Node) error {
			acknowledgeReset(node)
			return nil
		})
	}
	return done && err == nil, err
}

// excuseIfRebooting allows for a Job that its own reboot has killed. The release still waits for a new boot.
func (j *repairJob) excuseIfRebooting(ctx context.Context, name string, failure error) (done bool, err error) {
	node, err := j.runner.Client.Node(ctx, name)
	if err != nil {
		return false, err
	}
	if j.failedAt.IsZero() {
		j.failedAt = time.Now()
	}
	switch m, _ := fleet.MaintenanceOf(node); {
	case maintenance.BootID(node) != m.BootID, !fleet.Node{Node: node}.KubeletReady():
		return true, nil
	case time.Since(j.failedAt) < j.patience:
		return false, nil
	}
	return false, failure
}

// acknowledgeReset clears what the probe has latched, since a reset leaves no trace by which the agent could.
// An acknowledgement clears all of a probe's faults, so it is made only if the reset was for all of them.
func acknowledgeReset(node *corev1.Node) {
	n, attempts := fleet.Read(node), fleet.RepairsOf(node).Attempts
	if n.Summary == nil || n.Summary.Shortened || len(attempts) == 0 {
		return
	}
	last := attempts[len(attempts)-1]
	p, _ := n.Summary.Probe(last.Probe)
	wasReset := func(f nodeapi.Finding) bool {
		return needOf(f) == needsReset && slices.Contains(last.Subjects, nodeapi.Clean(f.Subject))
	}
	mustStay := func(f nodeapi.Finding) bool {
		return f.Severity == string(nodeapi.Fail) && !wasReset(f) || f.IsFault() && f.Action == replace
	}
	if slices.ContainsFunc(p.Findings, isLatched) && !slices.ContainsFunc(p.Findings, mustStay) && len(p.Findings) < nodeapi.MaxFindings {
		// The value is the same each time, so that a new leader does not acknowledge a new fault.
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodeapi.AckPrefix+p.Name, last.Time.Format(time.RFC3339Nano)+" "+nodeapi.ControllerName)
	}
}
