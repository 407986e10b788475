package wave

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

// Nodes that are unavailable already go first, so that no healthy node is taken out beside them.
const (
	rankBegun = iota
	rankUnavailable
	rankInService
)

// hasBegun reports whether the node's maintenance has gone further than the plan.
func hasBegun(t maintenance.Target) bool {
	return t.Record.InProgress() && !t.Record.NeedsTurn(t.Cordoned)
}

func rank(t maintenance.Target) int {
	switch {
	case hasBegun(t):
		return rankBegun
	case t.Cordoned, !t.Ready:
		return rankUnavailable
	}
	return rankInService
}

// inOrder sorts the nodes by rank, and then by zone.
func inOrder(targets []maintenance.Target) []maintenance.Target {
	// Within a rank, a zone that has a node out of service comes first.
	zoneRank := map[string]int{}
	for _, t := range targets {
		if best, ok := zoneRank[t.Zone]; !ok || rank(t) < best {
			zoneRank[t.Zone] = rank(t)
		}
	}
	return slices.SortedFunc(slices.Values(targets), func(a, b maintenance.Target) int {
		return cmp.Or(rank(a)-rank(b), zoneRank[a.Zone]-zoneRank[b.Zone], cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Name, b.Name))
	})
}

// alreadyDone reports whether a node has been through this wave. It has if it
// was released for this reason after a node that is still in maintenance was
// planned. Otherwise the record may be from an older wave with the same reason,
// and the safer guess is made: do not run a command twice, but do drain a node
// that a person is about to work on.
func alreadyDone(t maintenance.Target, all []maintenance.Target, s Spec) bool {
	switch {
	case t.Record.Reason != s.Reason:
		return false
	case t.Record.Phase != fleet.Released:
		return t.Record.Phase == fleet.Soaking && !s.HasCommand
	}
	return s.HasCommand && !s.Again || slices.ContainsFunc(all, func(other maintenance.Target) bool {
		return other.Record.InProgress() && other.Record.Reason == s.Reason && other.Record.Since.Before(t.Record.Since)
	})
}
