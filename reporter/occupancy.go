package reporter

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const (
	// slotsPerAttempt is how many free slots one attempt tries. Other nodes may be taking them too.
	slotsPerAttempt = 3
	// slotsPerAttemptTainted is the same for a node that already has the taint.
	// It tries harder, so that it seldom removes a taint that the budget has room for.
	slotsPerAttemptTainted = 4 * slotsPerAttempt
	// maxSetSize is more than any cluster has nodes.
	maxSetSize = 1_000_000
)

// A leaseRow is what a list says of any node's Lease.
type leaseRow struct{ name, holder string }

// An occupancy says who holds the slots of one set. It may be a little out of date. That cannot
// break a limit, since only one node can create a slot's Lease.
type occupancy struct {
	set slotSet
	// limit is the set's limit as a number of nodes.
	limit int
	// taken is by slot number. Numbers past the size are left from a time when the set was larger.
	taken map[int]takenSlot
	// pool is set if one of its working nodes must stay untainted.
	pool poolMembers
	// absent reports whether a holder's slot can be taken over.
	absent func(holder string) bool
}

type takenSlot struct {
	id     slotID
	holder string
}

func newOccupancy(set slotSet, limit int, leases []leaseRow, absent func(holder string) bool) occupancy {
	o := occupancy{set: set, limit: min(limit, maxSetSize), taken: map[int]takenSlot{}, absent: absent}
	for _, l := range leases {
		if id, ok := set.parse(l.name); ok && id.takeovers >= o.taken[id.number].id.takeovers {
			o.taken[id.number] = takenSlot{id, l.holder}
		}
	}
	return o
}

// size is how many slots the set has: its limit, or fewer if that would leave a pool no working node.
func (o occupancy) size() int {
	if len(o.pool) < 2 {
		return o.limit
	}
	canSpare := o.pool.countWorking() - 1
	for number := range o.limit {
		slot, taken := o.taken[number]
		if taken && !o.pool[slot.holder] && !o.absent(slot.holder) {
			continue // this slot stays with a node that takes no pods anyway
		}
		if canSpare == 0 {
			return number
		}
		canSpare--
	}
	return o.limit
}

// counts reports whether a Lease is a slot of the set that has not been taken over.
func (o occupancy) counts(leaseName string) bool {
	id, ok := o.set.parse(leaseName)
	return ok && id.number < o.size() && o.taken[id.number].id == id
}

// otherHolders returns the nodes that hold slots, except this one.
func (o occupancy) otherHolders(self string) (holders []string) {
	for _, number := range slices.Sorted(maps.Keys(o.taken)) {
		if holder := o.taken[number].holder; holder != self {
			holders = append(holders, holder)
		}
	}
	return holders
}

// room returns how many more nodes may be tainted. Slots that other nodes hold past the end
// count too, until those nodes have moved to a free one or lifted their taints.
func (o occupancy) room(self string) int {
	size := o.size()
	room := size
	for number, slot := range o.taken {
		if !o.absent(slot.holder) && (number < size || slot.holder != self) {
			room--
		}
	}
	return max(0, room)
}

// candidates returns up to n slots that can be taken.
func (o occupancy) candidates(n int, search *slotSearch) (ids []slotID) {
	size := o.size()
	for tried := 0; tried < size && len(ids) < n; tried++ {
		number := search.next(size)
		if slot, taken := o.taken[number]; !taken {
			ids = append(ids, slotID{number: number})
		} else if o.absent(slot.holder) {
			ids = append(ids, slotID{number, slot.id.takeovers + 1})
		}
	}
	return ids
}

// A slotSearch chooses which slot to try next. It starts at random, so that nodes
// that fail together try different slots, and it tries every slot before any twice.
type slotSearch struct {
	started bool
	number  int
}

// next returns the number of a slot. setSize must be at least 1.
func (s *slotSearch) next(setSize int) int {
	if !s.started {
		s.started, s.number = true, rand.N(setSize)
	}
	s.number = (s.number + searchStep(setSize)) % setSize
	return s.number
}

// searchStep returns the distance from one try to the next. It shares no factor
// with setSize, so the search reaches every slot. It is near the golden ratio of
// setSize, which spreads the tries evenly: with a step of 1, taken slots would
// form long runs, and a search would spend many tries inside one.
func searchStep(setSize int) int {
	step := max(1, setSize*618/1000)
	for gcd(step, setSize) != 1 {
		step++
	}
	return step
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
