package accept

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/internal/words"
)

// A runState is what is known of a run beside its record. A new leader does without it.
type runState struct {
	// stepped is when the run was last advanced, and takesPods whether its node then could be sent a pod.
	stepped   time.Time
	takesPods bool
	// logFailsSince is set while the log of a Job that has ended cannot be read.
	logFailsSince time.Time
	over          bool
}

// advance takes one node's run a step further.
func (r *reconciler) advance(ctx context.Context, name string, state *runState, peers func() peerIndex) error {
	node, err := r.live.Node(ctx, name)
	if err != nil {
		state.over = apierrors.IsNotFound(err) // the Node owns its Jobs, so they go with it
		return err
	}
	v := viewOf(node)
	run := v.record.Run
	if state.over, state.takesPods = run == nil, v.takesPods(); state.over {
		return nil
	}
	if why, err := r.whyCallOff(ctx, v); err != nil {
		return err
	} else if why != "" {
		return r.callOff(ctx, v, why)
	}

	var outcome *acceptance.Test
	switch {
	case run.Exempt:
		return r.save(ctx, v, *run, true)
	case run.Job != "":
		outcome, err = r.awaitJob(ctx, v, state)
	case v.obstacle() == "" && !time.Now().Before(run.NotBefore):
		outcome, err = r.makeJob(ctx, v)
	}
	if outcome == nil {
		return err
	}
	next, ended := r.config.afterAttempt(v, *outcome, peers, time.Now())
	if err := r.save(ctx, v, next, ended); err != nil {
		return err
	}
	// A Job is kept for its log only if the result has something to explain. One that is given up may still be running.
	if run.Job != "" && !namesJob(next.Result, r.namespace+"/"+run.Job) {
		return r.runner(run.Test).Delete(ctx, run.Job)
	}
	return nil
}

// whyCallOff returns "" if the run may go on.
func (r *reconciler) whyCallOff(ctx context.Context, v view) (string, error) {
	if !v.gateIsOn {
		return "the node no longer has the acceptance gate", nil
	}
	switch run, obstacle := v.record.Run, v.obstacle(); {
	case run.For != v.agent.Demand.ID:
		return "the tests must start again, because " + v.agent.Demand.Why, nil
	case !run.Exempt && r.config.templates[run.Test] == nil:
		return "the config no longer has the test " + run.Test, nil
	case v.isOutForWork():
		return "work on the node has begun", nil
	case obstacle != "" && run.Job == "" && time.Since(cmp.Or(run.NotBefore, run.Started)) > r.config.JobTimeout:
		return "they have waited too long for " + obstacle, nil
	case run.Exempt, !v.takesPods(), v.mayRunBesidePods():
		return "", nil
	}
	pods, err := fleet.PodsAtWork(ctx, r.live, v.Node)
	if len(pods) == 0 {
		return "", err
	}
	return "they give way to " + words.Names(pods, false), nil
}

// callOff leaves the last result as it is.
func (r *reconciler) callOff(ctx context.Context, v view, why string) error {
	// The Job may have been made, and its name never saved.
	if err := r.runner(v.record.Run.Test).Delete(ctx, nodejob.Name(v.Node.Node, attemptOf(*v.record.Run))); err != nil {
		return err
	}
	if err := r.editRecord(ctx, v.Name, func(_ view, record *acceptance.Record) { record.Run = nil }); err != nil {
		return err
	}
	runsByResult.WithLabelValues("called_off").Inc()
	events.Normal(ctx, r.live, v.Name, "TestsCalledOff", why)
	return nil
}

// save writes a run's progress, or its result if it has ended.
func (r *reconciler) save(ctx context.Context, v view, run acceptance.Run, ended bool) error {
	next := v.record
	next.Run = &run
	if ended {
		next = finish(v, run, time.Now())
	}
	if next.Encode() == v.record.Encode() {
		return nil
	}
	if err := r.editRecord(ctx, v.Name, func(_ view, record *acceptance.Record) { *record = next }); err != nil || !ended {
		return err
	}
	switch status := run.Status(); {
	case run.Exempt:
		events.Normal(ctx, r.live, v.Name, "TestsNotRun", run.Describe())
	case status == nodeapi.Fail:
		runsByResult.WithLabelValues("failed").Inc()
		events.Warning(ctx, r.live, v.Name, "TestsFailed", run.Describe())
	case status == nodeapi.Unknown:
		runsByResult.WithLabelValues("not_run").Inc()
		events.Warning(ctx, r.live, v.Name, "TestsNotRun", run.Describe())
	default:
		runsByResult.WithLabelValues("passed").Inc()
		events.Normal(ctx, r.live, v.Name, "TestsPassed", run.Describe())
	}
	return nil
}
