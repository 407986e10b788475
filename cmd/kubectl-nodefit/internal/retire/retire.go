package retire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// reasonPrefix makes "status" and "explain" show that the node is not meant to come back.
const reasonPrefix = "retire: "

// A retirement is one run of "retire".
type retirement struct {
	Options
	name   string
	client *cluster.Client
	out    maintain.Printer

	// node is the Node as it was last read. Its UID never changes.
	node *corev1.Node
	// archive is what the file holds, or nil if there is no file yet.
	archive *Archive
	// storage is from the last look at the node's volumes.
	storage  storage
	worker   *maintenance.Worker
	user     string
	lastWait string
}

// Run retires a node, or carries on where an earlier run stopped.
func Run(ctx context.Context, c *cluster.Client, out maintain.Printer, name string, o Options) error {
	r := &retirement{Options: o, name: strings.TrimPrefix(name, "node/"), client: c, out: out}
	r.Save = cmp.Or(r.Save, r.name+".retired.json")
	err := r.run(ctx)
	if err != nil {
		out.Print(maintain.Event{Event: maintenance.FailureOf(r.name, err), DryRun: o.DryRun})
	}
	return err
}

func (r *retirement) run(ctx context.Context) (err error) {
	if r.archive, err = readArchive(r.Save); err != nil {
		return err
	}
	hasArchive := r.archive != nil && r.archive.Node == r.name
	if hasArchive {
		r.node, err = r.client.Node(ctx, r.name)
	} else {
		r.node, err = lookup.Node(ctx, r.client, r.name)
	}
	switch {
	case hasArchive && apierrors.IsNotFound(err):
		return r.finish(ctx)
	case err != nil:
		return err
	case hasArchive && r.archive.UID != r.node.UID:
		return r.refuseNamesake(ctx)
	case r.archive != nil && !hasArchive:
		return otherMachineError(r.Save, r.archive)
	}

	owners := maintenance.NewOwners(r.client)
	if err := r.prepare(ctx, owners); err != nil || r.DryRun {
		return err
	}
	owners.RemoveDead(ctx)
	if err := r.ownAndRemove(ctx); err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	return r.finish(ctx)
}

// prepare sees that the node is free, and shows the preflight. It changes nothing.
func (r *retirement) prepare(ctx context.Context, owners maintenance.Owners) error {
	target := maintenance.NewTarget(fleet.Read(r.node), nil)
	if r.Drain.Reason == "" && target.Record.InProgress() {
		r.Drain.Reason = target.Record.Reason
	}
	if r.Drain.Reason == "" && !r.DryRun {
		return errors.New("say why with --reason")
	}
	r.Drain.Reason = nodeapi.Clean(reasonPrefix + strings.TrimPrefix(r.Drain.Reason, reasonPrefix))
	// A run that has recorded a failure has left the node to a person.
	if !r.TakeOver && target.Record.Failure == "" {
		if err := owners.Check(ctx, target); err != nil {
			return maintain.Advise(err)
		}
	}
	preflight, err := r.preflight(ctx, target)
	if err != nil {
		return err
	}
	r.showPreflight(preflight)
	if firstRefusal(preflight.Hazards) != nil {
		return maintain.ErrRefused
	}
	return nil
}

// ownAndRemove makes the node this run's, and returns once the Node is gone.
func (r *retirement) ownAndRemove(ctx context.Context) error {
	owner := maintenance.NewCommand()
	r.worker, r.user = maintenance.NewWorker(r.client, r.name, owner, r.out.Progress), r.client.User(ctx)
	end, err := maintenance.Announce(ctx, r.client, owner, []string{r.name})
	if err != nil {
		return err
	}
	defer end()
	seen, _ := fleet.MaintenanceOf(r.node)
	record := fleet.Maintenance{Reason: r.Drain.Reason, By: r.user, Since: time.Now().UTC()}
	if _, err := r.worker.Plan(ctx, maintenance.Plan{Record: record, Seen: seen}); err != nil {
		return err
	}
	err = r.remove(ctx)
	if err != nil && ctx.Err() == nil {
		_ = r.worker.Fail(ctx, err) // it only tells "explain" why the run has stopped
	}
	return err
}

func (r *retirement) remove(ctx context.Context) (err error) {
	// The run that had the node may have written the file since the preflight.
	if r.archive, err = readArchive(r.Save); err != nil {
		return err
	}
	if r.archive != nil && r.archive.UID != r.node.UID {
		return otherMachineError(r.Save, r.archive)
	}
	err = r.editNode(ctx, func(p *progress, node *corev1.Node) {
		p.WasSchedulable = p.WasSchedulable || !node.Spec.Unschedulable
	})
	if err != nil {
		return err
	}
	if !r.onlyDeletionRemains(r.node) {
		if err := r.empty(ctx); err != nil {
			return err
		}
	}
	if err := r.runCommand(ctx); err != nil {
		return err
	}
	return r.deleteNode(ctx)
}

// empty leaves the node cordoned, with no pods to evict and no volumes to wait for.
func (r *retirement) empty(ctx context.Context) error {
	if err := r.cordon(ctx); err != nil {
		return err
	}
	// Only now can the pods' local data be named: a resumed run finds them gone.
	if err := r.save(ctx, Draining); err != nil {
		return err
	}
	if err := r.drain(ctx); err != nil {
		return err
	}
	if err := r.awaitDetach(ctx); err != nil {
		return err
	}
	return r.checkAgain(ctx)
}
