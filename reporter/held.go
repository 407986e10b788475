package reporter

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

type leaseKind int

const (
	gateSlot leaseKind = iota
	poolSlot
	ticket
)

// A lease is one that this node holds. budget.go explains the terms.
type lease struct {
	kind leaseKind
	// gate is empty for a pool's slot, which serves all gates. Its taintKey is that of the
	// taint that first needed it.
	name, gate, taintKey string
	uid                  types.UID
}

// heldLeases is what this node knows about the Leases that it holds.
type heldLeases struct {
	leases []lease
	// listed is false while leases may be out of date, and must be listed again before use.
	listed bool
	// deleteUnconfirmed holds the Leases whose deletion got no clear response. The
	// API server may still delete them, so no taint may rely on them.
	deleteUnconfirmed []lease
}

func (h *heldLeases) recordList(leases []lease) {
	h.leases, h.listed = leases, true
	h.deleteUnconfirmed = slices.DeleteFunc(h.deleteUnconfirmed, func(l lease) bool { return !slices.Contains(leases, l) })
}

// recordCreate takes the result of creating a Lease, and reports whether this
// node now holds it. A Lease that another node holds is not an error.
func (h *heldLeases) recordCreate(l lease, err error) (bool, error) {
	switch {
	case err == nil:
		h.leases = append(h.leases, l)
		return true, nil
	case apierrors.IsAlreadyExists(err):
		return false, nil
	case mayHaveSucceeded(err):
		h.listed = false
	}
	return false, err
}

// recordDelete takes the result of deleting a Lease. It returns nil if this node
// no longer holds the Lease, whoever deleted it.
func (h *heldLeases) recordDelete(l lease, err error) error {
	// A conflict means that the name now belongs to another Lease.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		h.leases = slices.DeleteFunc(h.leases, func(other lease) bool { return other == l })
		return nil
	}
	if mayHaveSucceeded(err) && !slices.Contains(h.deleteUnconfirmed, l) {
		h.deleteUnconfirmed = append(h.deleteUnconfirmed, l)
	}
	return err
}

func (h *heldLeases) holds(name string) bool {
	return slices.ContainsFunc(h.leases, func(l lease) bool { return l.name == name })
}

// namesOf returns the names of the held Leases of one kind.
func (h *heldLeases) namesOf(kind leaseKind) (names []string) {
	for _, l := range h.leases {
		if l.kind == kind {
			names = append(names, l.name)
		}
	}
	return names
}

// rowsIn returns the held slots of a set, as a list would show them.
func (h *heldLeases) rowsIn(set slotSet, self string) (rows []leaseRow) {
	for _, l := range h.leases {
		if _, ok := set.parse(l.name); ok {
			rows = append(rows, leaseRow{l.name, self})
		}
	}
	return rows
}

// findUsable returns the name of a held slot of the set that can allow the taint.
func (h *heldLeases) findUsable(o occupancy, taintKey string) (name string, found bool) {
	for _, l := range h.leases {
		if o.counts(l.name) && (l.kind == poolSlot || l.taintKey == taintKey) && !slices.Contains(h.deleteUnconfirmed, l) {
			return l.name, true
		}
	}
	return "", false
}
