package retire

import (
	"context"
	"fmt"
	"slices"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

// A Preflight is what "retire" shows before it changes anything.
type Preflight struct {
	maintain.NodePreflight
	LocalData []LocalData `json:"localData"`
	Pool      Pool        `json:"pool"`
	File      string      `json:"file"`
}

func (p *Preflight) print(s *screen.Screen, wide bool) {
	(&maintain.Preflight{Nodes: []maintain.NodePreflight{p.NodePreflight}}).Print(s, wide)
	s.Line("Left of %s: %s.", p.Pool.title(), p.Pool.describe(wide))
}

func (r *retirement) preflight(ctx context.Context, target maintenance.Target) (p *Preflight, err error) {
	p = &Preflight{NodePreflight: maintain.NodePreflight{Node: r.name, Zone: target.Zone, Pods: []string{}}, File: r.Save}
	if err := checkWritable(r.Save); err != nil {
		return nil, err
	}
	if p.Pool, err = readPool(ctx, r.client, r.node, r.PoolLabel); err != nil {
		return nil, err
	}
	if r.storage, err = readStorage(ctx, r.client, r.node); err != nil {
		return nil, err
	}
	p.LocalData = r.storage.local
	if !r.onlyDeletionRemains(r.node) {
		if err := r.inspect(ctx, target, p); err != nil {
			return nil, err
		}
	}
	if !r.DryRun { // which needs only a viewer's rights
		missing, err := r.missingRights(ctx, p.Pods)
		if err != nil {
			return nil, err
		}
		p.Hazards = append(p.Hazards, missing...)
	}
	slices.SortStableFunc(p.Hazards, func(a, b maintain.Hazard) int { return a.Effect.Compare(b.Effect) })
	return p, nil
}

// inspect adds the pods to evict, and the hazards.
func (r *retirement) inspect(ctx context.Context, target maintenance.Target, p *Preflight) error {
	inspections, err := maintenance.Inspect(ctx, r.client, []maintenance.Target{target}, r.Drain)
	if err != nil {
		return err
	}
	p.Pods = append(p.Pods, inspections[0].Pods...)
	attached, err := r.attachedVolumes(ctx)
	if err != nil {
		return err
	}
	p.Hazards = slices.Concat(r.poolHazards(p.Pool), r.roleHazards(), r.machineHazards(), r.drainHazards(inspections[0].Hazards),
		r.attachmentHazards(attached, p.Pods), r.dataHazards(), r.commandHazards())
	if isSilent(r.node) && !r.MachineIsOff && len(p.Pods)+len(attached) > 0 {
		p.Hazards = append(p.Hazards, maintain.Hazard{Effect: maintenance.Blocks, Subject: "the kubelet", Message: "has stopped reporting, " +
			"so its pods may never terminate, nor its volumes detach; make sure that the machine is off, and say so with --machine-is-off"})
	}
	return nil
}

// checkAgain comes just before the first step that cannot be undone, since a drain may take hours.
func (r *retirement) checkAgain(ctx context.Context) error {
	return r.retry(ctx, func() error {
		pool, err := readPool(ctx, r.client, r.node, r.PoolLabel)
		if err != nil {
			return err
		}
		if r.storage, err = readStorage(ctx, r.client, r.node); err != nil {
			return err
		}
		return firstRefusal(slices.Concat(r.poolHazards(pool), r.dataHazards()))
	})
}

// drainHazards leaves out the hazards that retire words in its own way.
func (r *retirement) drainHazards(all []maintenance.Hazard) (hazards []maintain.Hazard) {
	for _, h := range all {
		switch {
		case h.Kind == maintenance.HostPath, h.Kind == maintenance.LocalClaim, h.Kind == maintenance.UnreadableClaim:
		case h.Kind == maintenance.EmptyDir && h.Effect != maintenance.Refuses:
		case h.Kind == maintenance.KubeletNotReady && isSilent(r.node):
		default:
			hazards = append(hazards, maintain.DescribeHazard(h, r.Drain.Timeout))
		}
	}
	return hazards
}

// poolHazards does not hold retire's own cordon against the node.
func (r *retirement) poolHazards(left Pool) []maintain.Hazard {
	schedulable := !r.node.Spec.Unschedulable || progressOf(r.node).WasSchedulable
	if len(left.Healthy) > 0 || !schedulable || !isFit(fleet.Read(r.node)) {
		return nil
	}
	return []maintain.Hazard{unlessAccepted(r.AllowLastNode, "--allow-last-node", "the node", "is the last healthy one of "+left.title())}
}

func (r *retirement) roleHazards() []maintain.Hazard {
	if !isControlPlane(r.node) {
		return nil
	}
	return []maintain.Hazard{unlessAccepted(r.AllowControlPlane, "--allow-control-plane", "the node",
		"is part of the control plane, and retire neither checks etcd's quorum nor removes its member")}
}

func (r *retirement) machineHazards() []maintain.Hazard {
	if !r.MachineIsOff || isSilent(r.node) {
		return nil
	}
	return []maintain.Hazard{{Effect: maintenance.Refuses, Subject: "the kubelet",
		Message: "still reports, which contradicts --machine-is-off; Kubernetes takes about a minute to notice that a machine is off"}}
}

func (r *retirement) commandHazards() []maintain.Hazard {
	if r.readProgress(r.node).Command != Started {
		return nil
	}
	next := "it runs again"
	if r.Run == "" {
		next = "with no --run, the Node is deleted without it"
	}
	return []maintain.Hazard{{Effect: maintenance.Hurts, Subject: "the command", Message: "of an earlier run is not known to have succeeded; " + next}}
}

// unlessAccepted returns a hazard that refuses, or that only hurts if its flag was given.
func unlessAccepted(accepted bool, flag, subject, message string) maintain.Hazard {
	if accepted {
		return maintain.Hazard{Effect: maintenance.Hurts, Subject: subject, Message: message}
	}
	return maintain.Hazard{Effect: maintenance.Refuses, Subject: subject, Message: message + "; " + flag + " accepts that"}
}

// firstRefusal returns nil if no hazard refuses.
func firstRefusal(hazards []maintain.Hazard) error {
	for _, h := range hazards {
		if h.Effect == maintenance.Refuses {
			return fmt.Errorf("%s %s", h.Subject, h.Message)
		}
	}
	return nil
}
