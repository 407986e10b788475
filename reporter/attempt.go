package reporter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// An attempter makes the requests of one attempt.
type attempter struct {
	*Reporter
	held        *heldLeases
	clusterSize *nodeCount
	claim       *claim
	node        *corev1.Node
	// writtenNode returns the Node once it shows that the gate is closed. That version of it
	// gives the place in a line, and is the oldest that a list of the pool may be.
	writtenNode func() (*corev1.Node, error)
	// hurry has it look at the line while it reads the slots. That saves a round trip if nobody
	// waits, and costs a request otherwise.
	hurry bool
	// rows counts the Leases and Nodes that it has read.
	rows    int
	created []lease
}

// run gets one slot of each of the claim's sets. It stops at the first set that has none, and
// waits in that line. The slot that it took before is then released, unless it is reserved.
func (a *attempter) run(ctx context.Context) attempt {
	c := a.claim
	if err := a.loadHeldLeases(ctx, a.held, a.node); err != nil {
		return attempt{limit: c.setsInOrder()[0].name, err: err}
	}
	var slots []string
	for _, set := range c.setsInOrder() {
		slot, full, err := a.takeSlot(ctx, set)
		switch {
		case err != nil:
			return attempt{limit: set.name, err: err}
		case full != nil:
			c.line.reserve(full, slots)
			return a.wait(ctx, full)
		}
		slots = append(slots, slot)
	}
	if err := a.findArrival(); err != nil {
		return attempt{limit: c.sets[0].name, err: err}
	}
	c.line.ticket, c.line.reserved = "", ""
	return attempt{slots: slots, limit: c.sets[0].name, rows: a.rows}
}

// takeSlot uses a slot of the set that the node already holds, or else tries to take one.
func (a *attempter) takeSlot(ctx context.Context, set slotSet) (slot string, full *fullSet, err error) {
	c := a.claim
	o, lineIsEmpty, err := a.readSlotsAndLine(ctx, set)
	if err != nil {
		return "", nil, err
	}
	if name, found := a.held.findUsable(o, c.taintKey); found {
		return name, nil, nil
	}
	if len(o.pool) > 1 && !hasTaint(a.node, c.taintKey) && o.room(a.name) > 0 {
		if err := a.markDamaged(ctx, o.pool); err != nil {
			return "", nil, err
		}
	}
	full = &fullSet{slotSet: set, size: o.size(), hasLine: o.limit > 0}
	if !full.hasLine {
		return "", full, nil
	}
	// A node that has the taint already adds none by taking a slot, so it does not wait in line.
	ids := o.candidates(slotsPerAttemptTainted, &c.search)
	if len(ids) == 0 || !hasTaint(a.node, c.taintKey) {
		ourTurn, err := a.isOurTurn(ctx, o, full, lineIsEmpty)
		if err != nil || !ourTurn {
			return "", full, err
		}
		ids = o.candidates(slotsPerAttempt, &c.search)
	}
	if slot, err = a.createFirstFree(ctx, o, ids); slot != "" || err != nil {
		return slot, nil, err
	}
	return "", full, nil
}

// readSlotsAndLine reads a set's occupancy. Only in a hurry does it find out whether the line is empty.
func (a *attempter) readSlotsAndLine(ctx context.Context, set slotSet) (o occupancy, lineIsEmpty bool, err error) {
	if set.needsMembers() {
		// The pool is listed only after the write. Lists made before it would be old by then.
		if _, err := a.writtenNode(); err != nil {
			return occupancy{}, false, err
		}
	}
	var peek errgroup.Group
	if a.hurry && set.limit.N > 0 {
		peek.Go(func() error {
			tickets, err := a.listLeases(ctx, nodeapi.TicketLabel, set.id(), 1)
			lineIsEmpty = len(tickets) == 0
			return err
		})
	}
	o, err = a.readOccupancy(ctx, set)
	err = cmp.Or(err, peek.Wait())
	return o, lineIsEmpty, err
}

// createFirstFree tries slots in their order, and returns the name of the one that it gets, if any.
func (a *attempter) createFirstFree(ctx context.Context, o occupancy, ids []slotID) (string, error) {
	for _, id := range ids {
		if id.takeovers > 0 && !a.lookAt(ctx, o.taken[id.number].holder) {
			continue // it has come back since the last look
		}
		wanted := newSlot(a.node, o.set, id, a.claim.taintKey)
		if ours, err := a.create(ctx, wanted); ours || err != nil {
			return wanted.Name, err
		}
	}
	return "", nil
}

// create reports whether this node now holds the Lease.
func (a *attempter) create(ctx context.Context, l *coordinationv1.Lease) (bool, error) {
	created, err := a.createLease(ctx, l)
	if err == nil {
		a.created = append(a.created, created)
	}
	return a.held.recordCreate(created, err)
}

// findArrival gives the claim its seniority, which its tickets are named for. It may wait for a write.
func (a *attempter) findArrival() error {
	node, err := a.writtenNode()
	if err == nil {
		a.claim.findArrival(node, a.held.leases)
	}
	return err
}

// readOccupancy finds out how many slots a set has, and who holds them.
func (a *attempter) readOccupancy(ctx context.Context, set slotSet) (occupancy, error) {
	if set.limit.N == 0 {
		return occupancy{set: set}, nil
	}
	var reads errgroup.Group
	var leases []leaseRow
	reads.Go(func() (err error) {
		key, value := set.label()
		leases, err = a.listLeases(ctx, key, value, 0)
		return err
	})
	size, members, err := a.readSize(ctx, set)
	if err = cmp.Or(err, reads.Wait()); err != nil || size == 0 {
		return occupancy{set: set}, err
	}
	a.rows += len(members) + len(leases)
	// The list comes from a cache. Where it disagrees about this node's own slots, ask properly.
	held, isOurs := a.held, func(l leaseRow) bool { return l.holder == a.name }
	missing := slices.ContainsFunc(held.rowsIn(set, a.name), func(l leaseRow) bool { return !slices.Contains(leases, l) })
	unknown := slices.ContainsFunc(leases, func(l leaseRow) bool { return isOurs(l) && !held.holds(l.name) })
	if missing || unknown {
		held.listed = false
	}
	if err := a.loadHeldLeases(ctx, a.held, a.node); err != nil {
		return occupancy{}, err
	}
	absent := func(holder string) bool { return a.claim.absent.has(time.Now(), holder) }
	o := newOccupancy(set, size, slices.Concat(leases, held.rowsIn(set, a.name)), absent)
	if set.name == nodeapi.PoolMaxTainted {
		o.pool = members
	}
	return o, nil
}

// markDamaged counts the pool's nodes that are tainted for damage as not working.
func (a *attempter) markDamaged(ctx context.Context, members poolMembers) error {
	slots, err := a.listLeases(ctx, nodeapi.SlotDamagedLabel, "true", 0)
	a.rows += len(slots)
	for _, slot := range slots {
		if members[slot.holder] && slot.holder != a.name {
			members[slot.holder] = false
		}
	}
	return err
}

// readSize returns a limit as a number of nodes, and the pool if that had to be read.
func (a *attempter) readSize(ctx context.Context, set slotSet) (size int, members poolMembers, err error) {
	switch {
	case set.needsMembers():
		node, err := a.writtenNode()
		if err == nil {
			members, err = a.listPool(ctx, set.pool, node)
		}
		return set.limit.OfPool(len(members)), members, err
	case !set.limit.Percent:
		return set.limit.N, nil, nil
	}
	nodes, err := a.countNodes(ctx)
	return set.limit.Of(nodes), nil, err
}

// isOurTurn reports whether the set has a free slot that the nodes ahead in its line do not need.
func (a *attempter) isOurTurn(ctx context.Context, o occupancy, full *fullSet, lineIsEmpty bool) (bool, error) {
	c := a.claim
	room := o.room(a.name)
	var ahead []string
	if !lineIsEmpty {
		if err := a.findArrival(); err != nil {
			return false, err
		}
		tickets, err := a.listLeases(ctx, nodeapi.TicketLabel, o.set.id(), room+max(lineFront, maxTurns)+1)
		if err != nil {
			return false, err
		}
		a.rows += len(tickets)
		ahead = nodesAhead(tickets, leaseRow{c.ticketName(o.set, a.node), a.name})
	}
	full.first, full.nearFront = len(ahead) == 0, len(ahead) < room+lineFront
	if room <= len(ahead) && c.excuseAbsent {
		a.lookAtHolders(ctx, o, full.nearFront)
		room = o.room(a.name)
	}
	if room > 0 && room <= len(ahead) && full.nearFront {
		ahead = a.withoutAbsent(ctx, ahead)
	}
	return c.line.mayTake(time.Now(), len(ahead), room, a.rows), nil
}

// lookAtHolders reads a few holders' Nodes, to find the slots that can be taken over.
func (a *attempter) lookAtHolders(ctx context.Context, o occupancy, nearFront bool) {
	if isAbsent(time.Now(), a.node, 0) {
		return // nodes whose kubelets are down and whose agents are up would take a slot from each other for ever
	}
	for _, holder := range a.claim.absent.toLookAt(time.Now(), o.otherHolders(a.name), nearFront) {
		a.lookAt(ctx, holder)
	}
}

// lookAt reports whether a holder is absent. One whose Node cannot be read is not.
func (a *attempter) lookAt(ctx context.Context, holder string) bool {
	node, err := a.otherNode(ctx, holder)
	absent := err == nil && isAbsent(time.Now(), node, absentAfter)
	a.claim.absent.record(time.Now(), holder, absent)
	return absent
}

// withoutAbsent drops those of the first few nodes of a line that cannot use their turn now.
func (a *attempter) withoutAbsent(ctx context.Context, ahead []string) []string {
	first := slices.Clone(ahead[:min(len(ahead), lineFront)])
	return slices.DeleteFunc(ahead, func(name string) bool {
		if !slices.Contains(first, name) {
			return false
		}
		node, err := a.otherNode(ctx, name)
		return err == nil && isAbsent(time.Now(), node, 0)
	})
}

// wait takes a ticket for a set that is full.
func (a *attempter) wait(ctx context.Context, full *fullSet) attempt {
	c, held := a.claim, a.held
	result := attempt{limit: full.name, full: full}
	if err := a.findArrival(); err != nil {
		return attempt{limit: full.name, err: err}
	}
	c.line.ticket = ""
	if full.hasLine {
		c.line.ticket = c.ticketName(full.slotSet, a.node)
		if !held.holds(c.line.ticket) {
			// Without its ticket the node only risks being overtaken, and the next attempt tries again.
			_, _ = a.create(ctx, newTicket(a.node, full.slotSet, c.line.ticket, c.gate))
		}
	}
	if c.fallback != (slotSet{}) && len(held.rowsIn(c.fallback, a.name)) > 0 {
		o, err := a.readOccupancy(ctx, c.fallback)
		if err != nil {
			return attempt{limit: full.name, err: err}
		}
		if name, found := held.findUsable(o, c.taintKey); found {
			result.slots, result.limit = append(held.namesOf(poolSlot), name), c.fallback.name
		}
	}
	result.rows = a.rows
	return result
}
