package retire

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/devicerule"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// finish does what remains once the Node of the archive is gone.
func (r *retirement) finish(ctx context.Context) error {
	if err := r.freeSlots(ctx); err != nil {
		return err
	}
	switch a := r.archive; {
	case a.Stage == Draining:
		return fmt.Errorf("there is no node %q, and %s shows that retire had not finished its drain. Someone else has deleted the Node, or this is another cluster", r.name, r.Save)
	case a.Stage == Running && r.Run != "":
		return fmt.Errorf("there is no node %q, and %s does not show that the command succeeded. See to the machine yourself, and then run this again without --run", r.name, r.Save)
	case a.Stage != Done && !r.DryRun:
		a.Stage, a.Retired = Done, time.Now().UTC().Truncate(time.Second)
		if err := writeArchive(r.Save, a); err != nil {
			return err
		}
	}
	r.say(Retired, "retired; its parts and history are in %s", r.Save)
	return nil
}

// refuseNamesake is for a new Node that has the name of the one in the archive. It may be the replacement, so it is not touched.
func (r *retirement) refuseNamesake(ctx context.Context) error {
	return errors.Join(r.freeSlots(ctx), fmt.Errorf("%s is of an earlier Node named %s, which is gone. The present one registered at %s: "+
		"it is a new machine, or the old kubelet has restarted. To retire it too, name another file with --save",
		r.Save, r.name, r.node.CreationTimestamp.UTC().Format(time.RFC3339)))
}

// freeSlots deletes the Leases and DeviceTaintRules of the archive's Node, which must be gone.
func (r *retirement) freeSlots(ctx context.Context) error {
	if r.DryRun {
		r.say(SlotsFreed, "the Node of %s is gone, and any slots that it still holds would be freed", r.Save)
		return nil
	}
	var leases, rules int
	err := r.retry(ctx, func() error {
		deletedLeases, leaseErr := deleteLeases(ctx, r.client, r.archive.UID)
		deletedRules, ruleErr := deleteDeviceRules(ctx, r.client, r.archive.UID)
		leases, rules = leases+deletedLeases, rules+deletedRules
		return errors.Join(leaseErr, ruleErr)
	})
	if err != nil {
		return fmt.Errorf("%s: the Node is deleted, but not all of its slots are freed; run this again: %w", r.name, err)
	}
	if leases+rules > 0 {
		r.say(SlotsFreed, "freed its slots: deleted %s and %s", words.Count(leases, "Lease"), words.Count(rules, "DeviceTaintRule"))
	}
	return nil
}

func heldBy(node types.UID) string { return nodeapi.SlotNodeLabel + "=" + string(node) }

// listLeases finds a node's slots and tickets.
func listLeases(ctx context.Context, c *cluster.Client, node types.UID) (leases []*coordinationv1.Lease, err error) {
	options := metav1.ListOptions{LabelSelector: heldBy(node)}
	_, err = cluster.Each(ctx, c.CoordinationV1().Leases("").List, options, func(l *coordinationv1.Lease) { leases = append(leases, l) })
	return leases, err
}

func deleteLeases(ctx context.Context, c *cluster.Client, node types.UID) (deleted int, err error) {
	leases, err := listLeases(ctx, c, node)
	if err != nil {
		return 0, err
	}
	for _, l := range leases {
		switch byUs, err := c.DeleteLease(ctx, l); {
		case err != nil:
			return deleted, err
		case byUs: // the garbage collector may have been first
			deleted++
		}
	}
	return deleted, nil
}

func deleteDeviceRules(ctx context.Context, c *cluster.Client, node types.UID) (deleted int, err error) {
	api := c.ResourceV1().RESTClient()
	version, rules, err := devicerule.List(ctx, api.Get, heldBy(node))
	if err != nil && !errors.Is(err, devicerule.ErrNotServed) {
		return 0, err
	}
	for _, rule := range rules {
		if err := devicerule.Delete(ctx, api.Delete, version, rule.Name); err != nil {
			return deleted, err
		}
		deleted++
	}
	return deleted, nil
}
