package nodejob

import (
	"context"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// deadlineGrace is how long after its deadline a Job is given up. On a dead node it never ends by itself.
const deadlineGrace = 2 * time.Minute

// A Runner is a maintenance.Command that runs a Job.
//
// The Job is made suspended, and let go only once its name is on the Node. So a Job that is
// missing has either never run, and can be made, or is on record, and is never made again.
type Runner struct {
	Client    *cluster.Client
	Namespace string
	Template  *batchv1.Job
	// Timeout is the Job's deadline, unless the template has one.
	Timeout time.Duration
	// Env is given to every container, beside NODE and NODEFIT_BOOT_ID.
	Env map[string]string
}

// A FailedError means that a Job has ended without success.
type FailedError struct{ Namespace, Name, Why string }

func (e *FailedError) Error() string {
	return fmt.Sprintf("the Job %s/%s %s", e.Namespace, e.Name, e.Why)
}

// Check asks the API server whether it would accept the Job, so that no node is drained for one that it would not.
func (r Runner) Check(ctx context.Context, kind fleet.OwnerKind) error {
	example := r.build(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "example", UID: "example"}}, Attempt{Kind: string(kind)})
	if _, err := r.jobs().Create(ctx, example, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return fmt.Errorf("the Job cannot be made: %w", err)
	}
	return nil
}

// Prepare is Make for a maintenance's present attempt.
func (r Runner) Prepare(ctx context.Context, node *corev1.Node, m fleet.Maintenance) (name string, err error) {
	return r.Make(ctx, node, attemptOf(m))
}

// Make makes the Job, unless an earlier call has.
func (r Runner) Make(ctx context.Context, node *corev1.Node, attempt Attempt) (name string, err error) {
	job := r.build(node, attempt)
	if _, err := r.jobs().Create(ctx, job, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return "", fmt.Errorf("the Job cannot be made: %w", err)
	}
	return job.Name, nil
}

// Run lets the Job go, and reports whether it has succeeded.
func (r Runner) Run(ctx context.Context, _, name string) (done bool, err error) {
	failed := func(why string) (bool, error) { return false, &FailedError{r.Namespace, name, why} }
	job, err := r.jobs().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return failed("was deleted, so its result is not known")
	} else if err != nil {
		return false, err
	}
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return true, nil
		case c.Type == batchv1.JobFailed:
			return failed(describeFailure(c))
		}
	}
	suspended := job.Spec.Suspend != nil && *job.Spec.Suspend
	switch {
	case suspended && job.Generation > 1: // letting it go again would start a second pod
		return failed("was suspended by someone")
	case suspended:
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"suspend":false}}`, job.ResourceVersion)
		if _, err = r.jobs().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); apierrors.IsConflict(err) {
			return false, nil // the Job controller has just written its status
		}
	case isOverdue(job, time.Now()):
		return failed("has not ended, though its time is up")
	}
	return false, err
}

func describeFailure(c batchv1.JobCondition) string {
	switch c.Reason {
	case batchv1.JobReasonBackoffLimitExceeded:
		return "failed; see its log"
	case batchv1.JobReasonDeadlineExceeded:
		return "ran out of time"
	}
	return strings.TrimSuffix("failed: "+c.Message, ": ")
}

func isOverdue(job *batchv1.Job, now time.Time) bool {
	started := job.CreationTimestamp
	if job.Status.StartTime != nil {
		started = *job.Status.StartTime
	}
	seconds := job.Spec.ActiveDeadlineSeconds
	return seconds != nil && now.Sub(started.Time) > time.Duration(*seconds)*time.Second+deadlineGrace
}

func (r Runner) jobs() batchclient.JobInterface { return r.Client.BatchV1().Jobs(r.Namespace) }
