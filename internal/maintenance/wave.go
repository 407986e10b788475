package maintenance

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
)

// A Target is one node of a wave, as it was when the wave was made.
type Target struct {
	Name, Zone string
	// Record is the node's last maintenance, or the zero value.
	Record fleet.Maintenance

	ready, cordoned bool
	agentProblem    *fleet.AgentProblem
}

// NewTarget keeps what a wave needs to know of a node.
func NewTarget(n fleet.Node, agentProblem *fleet.AgentProblem) Target {
	record, _ := fleet.MaintenanceOf(n.Node)
	return Target{
		Name: n.Name, Zone: n.Labels[corev1.LabelTopologyZone], Record: record,
		ready: n.KubeletReady(), cordoned: n.Spec.Unschedulable, agentProblem: agentProblem,
	}
}

func (t Target) inMaintenance() bool { return t.Record.Phase != "" && t.Record.Phase != fleet.Released }

// outOfService reports whether the node's maintenance has gone further than the plan.
func (t Target) outOfService() bool { return t.inMaintenance() && t.Record.Phase != fleet.Planned }

// Nodes that are unavailable already go first, so that no healthy node is taken out beside them.
const (
	rankOutOfService = iota
	rankUnavailable
	rankInService
)

func (t Target) rank() int {
	switch {
	case t.outOfService():
		return rankOutOfService
	case t.cordoned, !t.ready:
		return rankUnavailable
	}
	return rankInService
}

// A Wave is the nodes that are maintained for one reason, in order.
type Wave struct {
	// Batches are taken one after another. The nodes of a batch are in one zone.
	Batches [][]Target
	// Limit is how many nodes may be out of service at once.
	Limit int
	// Done names the nodes that have been through this maintenance already.
	Done []string
}

// NewWave puts the targets in order. It fails if one is in maintenance for
// another reason, unless o.Reason is empty, as it may be for a dry run.
func NewWave(targets []Target, o Options) (*Wave, error) {
	wave := &Wave{Limit: max(1, o.MaxUnavailable.Of(len(targets)))}
	var remaining []Target
	for _, t := range targets {
		switch {
		case t.inMaintenance() && t.Record.Reason != o.Reason && o.Reason != "":
			return nil, &OtherMaintenanceError{Node: t.Name, Reason: t.Record.Reason}
		case alreadyDone(t, targets, o):
			wave.Done = append(wave.Done, t.Name)
		default:
			remaining = append(remaining, t)
		}
	}
	wave.Batches = batches(remaining)
	return wave, nil
}

// alreadyDone reports whether a node has been through this wave. It has if it
// was released for this reason after a node that is still in maintenance was
// planned. Otherwise the record may be from an older wave with the same reason,
// and the safer guess is made: do not run a command twice, but do drain a node
// that a person is about to work on.
func alreadyDone(t Target, all []Target, o Options) bool {
	if t.Record.Phase != fleet.Released || t.Record.Reason != o.Reason {
		return false
	}
	return o.HasCommand && !o.Again ||
		slices.ContainsFunc(all, func(other Target) bool { return other.inMaintenance() && other.Record.Since.Before(t.Record.Since) })
}

// batches groups the nodes by rank and zone.
func batches(targets []Target) (groups [][]Target) {
	// Within a rank, a zone that has a node out of service comes first.
	zoneRank := map[string]int{}
	for _, t := range targets {
		if rank, ok := zoneRank[t.Zone]; !ok || t.rank() < rank {
			zoneRank[t.Zone] = t.rank()
		}
	}
	targets = slices.Clone(targets)
	slices.SortFunc(targets, func(a, b Target) int {
		return cmp.Or(a.rank()-b.rank(), zoneRank[a.Zone]-zoneRank[b.Zone], cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Name, b.Name))
	})
	for i, t := range targets {
		if i == 0 || t.Zone != targets[i-1].Zone || t.rank() != targets[i-1].rank() {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], t)
	}
	return groups
}

// Targets returns the nodes that are not done, in order.
func (w *Wave) Targets() []Target { return slices.Concat(w.Batches...) }

// Admit splits the nodes into those that may be out of service now, and those that must wait for a release.
func (w *Wave) Admit() (now, later []Target) {
	ordered := w.Targets()
	for i, t := range ordered {
		otherZoneIsOut := slices.ContainsFunc(ordered[:i], func(out Target) bool { return out.Zone != t.Zone })
		if !t.outOfService() && (i >= w.Limit || otherZoneIsOut) {
			return ordered[:i], ordered[i:]
		}
	}
	return ordered, nil
}
