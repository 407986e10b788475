package accept

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/internal/testoutput"
)

// logPatience is how long a log is asked for. A new node's kubelet may still wait for its serving certificate.
const logPatience = time.Minute

func (r *reconciler) runner(test string) nodejob.Runner {
	return nodejob.Runner{
		Client: r.live, Namespace: r.namespace, Template: r.config.templates[test], Timeout: r.config.JobTimeout,
		Env: map[string]string{"NODEFIT_TEST": test},
	}
}

func attemptOf(run acceptance.Run) nodejob.Attempt {
	return nodejob.Attempt{Kind: nodeapi.AcceptanceName, Key: fmt.Sprintln(run.Started.UnixNano(), run.Test, run.Attempt)}
}

// makeJob returns an outcome only if the API server refuses the Job.
func (r *reconciler) makeJob(ctx context.Context, v view) (*acceptance.Test, error) {
	run := *v.record.Run
	job, err := r.runner(run.Test).Make(ctx, v.Node.Node, attemptOf(run))
	switch {
	case err == nil:
		run.Job, run.BootID, run.Trouble = job, maintenance.BootID(v.Node.Node), ""
		return nil, r.save(ctx, v, run, false)
	case apierr.IsTransient(err), ctx.Err() != nil:
		return nil, err
	}
	return new(couldNotTest(run.Test, "%v", err)), nil
}

// awaitJob returns no outcome while the Job runs.
func (r *reconciler) awaitJob(ctx context.Context, v view, state *runState) (*acceptance.Test, error) {
	run := *v.record.Run
	runner := r.runner(run.Test)
	if v.hasRebootedUnderTest() {
		return new(couldNotTest(run.Test, "the node rebooted while it ran")), nil
	}
	done, err := runner.Run(ctx, v.Name, run.Job)
	failure, failed := errors.AsType[*nodejob.FailedError](err)
	if err != nil && !failed {
		return nil, err
	}
	pod, err := runner.Pod(ctx, run.Job)
	if err != nil {
		return nil, err
	}
	// The pod of a Job that runs out of time is deleted, so its trouble is kept while it can be seen.
	run.Trouble = cmp.Or(troubleOf(pod), run.Trouble)
	ended := endOf(pod)
	switch {
	case !done && !failed:
		return nil, r.save(ctx, v, run, false)
	case ended == nil && failed:
		return new(couldNotTest(run.Test, "%s", strings.TrimSuffix(fmt.Sprintf("its Job %s: %s", failure.Why, run.Trouble), ": "))), nil
	case ended == nil:
		return new(couldNotTest(run.Test, "its pod is gone, so its result is not known")), nil
	}
	return r.readOutcome(ctx, run, pod, *ended, state)
}

// readOutcome judges a pod that has ended. It returns no outcome while its log may yet be read.
func (r *reconciler) readOutcome(ctx context.Context, run acceptance.Run, pod *corev1.Pod, ended corev1.ContainerStateTerminated, state *runState) (*acceptance.Test, error) {
	test := r.config.Tests[run.Test]
	options := corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, LimitBytes: new(int64(testoutput.MaxBytes + 1))}
	if test.Output == "" {
		options.TailLines = new(int64(1))
	}
	log, err := r.runner(run.Test).Log(ctx, pod.Name, options)
	switch {
	case err == nil:
	case test.Output == "": // the exit status decides, and the log would only have explained it
		log = nil
	default:
		if state.logFailsSince = cmp.Or(state.logFailsSince, time.Now()); time.Since(state.logFailsSince) < min(logPatience, r.config.JobTimeout) {
			return nil, fmt.Errorf("read the log of pod %s: %w", pod.Name, err)
		}
		state.logFailsSince = time.Time{}
		return new(couldNotTest(run.Test, "its log cannot be read: %v", err)), nil
	}
	state.logFailsSince = time.Time{}
	outcome := test.outcome(run.Test, ended, log)
	outcome.Job = r.namespace + "/" + run.Job
	return &outcome, nil
}
