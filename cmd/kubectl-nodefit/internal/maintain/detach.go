package maintain

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/waves"
	"nodefit.io/nodefit/internal/wave"
	"nodefit.io/nodefit/internal/words"
)

// Detach marks every node as planned, and leaves the rest to the controller. If it
// is cut short, the controller sees no wave yet, and the same command carries on.
func (r *Rollout) Detach(ctx context.Context, controller *waves.Controller, job *batchv1.Job) error {
	nodes := wave.Names(r.wave.Targets)
	if len(nodes) == 0 {
		r.out.Print(Event{Event: say(Finished, "No node is left to maintain.")})
		return nil
	}
	d := &wave.Detached{By: r.client.User(ctx), Created: time.Now().UTC(), Spec: r.options.Spec, Nodes: nodes, Job: job, Wanted: wave.Running}
	// No node is marked for a wave that could not be stored.
	if err := controller.Store(ctx, d, true); err != nil {
		return err
	}
	if err := r.plan(ctx); err != nil {
		return err
	}
	if err := controller.Store(ctx, d, false); err != nil {
		return err
	}
	name := wave.NameOf(d.Spec.Reason)
	r.out.Print(Event{Wave: name, Remain: nodes, Event: say(Detached,
		`The controller takes %s through the wave %s. Follow it with "kubectl nodefit waves".`, words.Count(len(nodes), "node"), name)})
	return nil
}
