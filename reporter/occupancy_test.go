package reporter

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// occupied returns the occupancy of gpuSet. Holders whose names start with "absent" are so.
func occupied(limit int, leases ...leaseRow) occupancy {
	return newOccupancy(gpuSet, limit, leases, func(holder string) bool { return strings.HasPrefix(holder, "absent") })
}

func row(slot, holder string) leaseRow { return leaseRow{"nodefit.gpu." + slot, holder} }

func TestWhichSlotsCanBeTaken(t *testing.T) {
	for name, c := range map[string]struct {
		leases   []leaseRow
		want     []slotID
		wantRoom int
	}{
		"the free ones":                       {[]leaseRow{row("0", "a")}, []slotID{{1, 0}}, 1},
		"none of a full set":                  {[]leaseRow{row("0", "a"), row("1", "b")}, nil, 0},
		"an absent holder's":                  {[]leaseRow{row("0", "absent"), row("1", "b")}, []slotID{{0, 1}}, 1},
		"not one that has been taken over":    {[]leaseRow{row("0-1", "a"), row("0", "absent"), row("1", "b")}, nil, 0},
		"not once its first holder has left":  {[]leaseRow{row("0-1", "a"), row("1", "b")}, nil, 0},
		"one that has been left twice":        {[]leaseRow{row("0", "absent"), row("0-1", "absent too"), row("1", "b")}, []slotID{{0, 2}}, 1},
		"a slot past the end uses up room":    {[]leaseRow{row("0", "a"), row("7", "b")}, []slotID{{1, 0}}, 0},
		"unless its holder is absent":         {[]leaseRow{row("0", "a"), row("7", "absent")}, []slotID{{1, 0}}, 1},
		"or is the node that asks":            {[]leaseRow{row("0", "a"), row("7", "self")}, []slotID{{1, 0}}, 1},
		"the gate's other sets do not matter": {[]leaseRow{row("0", "a"), row("damaged.1", "b"), row("1234567890123456.1", "c")}, []slotID{{1, 0}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			o := occupied(2, c.leases...)
			assert.Equal(t, c.want, o.candidates(3, &slotSearch{}))
			assert.Equal(t, c.wantRoom, o.room("self"))
		})
	}
}

func TestASlotThatWasTakenOverNoLongerCounts(t *testing.T) {
	o := occupied(1, row("0", "back"), row("0-1", "a"))
	assert.False(t, o.counts("nodefit.gpu.0"))
	assert.True(t, o.counts("nodefit.gpu.0-1"))
}

// Working nodes take every slot that they can, beside nodes that are down.
func TestOneWorkingNodeOfAPoolAlwaysStaysUntainted(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		limit, members, working := 1+r.IntN(8), poolMembers{}, []string{}
		var leases []leaseRow
		for i := range 2 + r.IntN(5) {
			name := fmt.Sprint(pick(r, "working", "down", "absent"), i)
			members[name] = strings.HasPrefix(name, "working")
			if members[name] {
				working = append(working, name)
			} else if pick(r, true, false) {
				leases = append(leases, row(fmt.Sprint(i), name))
			}
		}
		if len(working) == 0 {
			continue
		}
		inPool := func() occupancy {
			o := occupied(limit, leases...)
			o.pool = members
			return o
		}
		var taken []string
		for _, name := range working {
			for _, id := range inPool().candidates(1, &slotSearch{}) {
				taken = append(taken, gpuSet.leaseName(id))
				leases = append(leases, leaseRow{gpuSet.leaseName(id), name})
			}
		}
		require.Less(t, len(taken), len(working), "seed %d", seed)
		require.Empty(t, inPool().candidates(1, &slotSearch{}), "seed %d: no room goes unused", seed)
		for _, name := range taken {
			require.True(t, inPool().counts(name), "seed %d: a slot that was taken stays good", seed)
		}
	}
}

func TestASearchTriesEverySlotBeforeAnyTwice(t *testing.T) {
	var search slotSearch // one search for all sizes, because a set can shrink
	for size := 500; size >= 1; size-- {
		tried := make([]bool, size)
		for range size {
			tried[search.next(size)] = true
		}
		require.NotContains(t, tried, false, "size %d", size)
	}
}

func TestOneAttemptTriesSlotsThatAreFarApart(t *testing.T) {
	var search slotSearch
	fifths := map[int]bool{}
	for range slotsPerAttempt {
		fifths[search.next(1000)/200] = true
	}
	assert.Len(t, fifths, slotsPerAttempt)
}

func TestNodesStartAtDifferentSlots(t *testing.T) {
	first := map[int]bool{}
	for range 100 {
		first[new(slotSearch).next(1000)] = true
	}
	assert.Greater(t, len(first), 50)
}
