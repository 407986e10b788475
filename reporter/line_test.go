package reporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func ticketOf(holder, version string, damaged bool) leaseRow {
	c, node := &claim{needs: needs{gate: "gpu", damaged: damaged}}, newNode()
	node.ResourceVersion = version
	c.findArrival(node, nil)
	return leaseRow{c.ticketName(gpuSet, node), holder}
}

func TestDamageGoesFirstAndThenTheLongestWait(t *testing.T) {
	early, late, damaged := ticketOf("early", "99", false), ticketOf("late", "100", false), ticketOf("damaged", "5000", true)
	line := []leaseRow{damaged, early, late}
	assert.Empty(t, nodesAhead(line, damaged))
	assert.Equal(t, []string{"damaged"}, nodesAhead(line, early))
	assert.Equal(t, []string{"damaged", "early"}, nodesAhead(line, late))
}

func TestANewAgentKeepsThePlaceOfItsTicket(t *testing.T) {
	before := ticketOf("node-1", "3", false)
	c := &claim{needs: needs{gate: "gpu"}}
	c.findArrival(newNode(), []lease{leaseOf(newTicket(newNode(), gpuSet, before.name, "gpu"))})
	assert.Equal(t, before.name, c.ticketName(gpuSet, newNode()))
}

func TestWhenASlotIsTaken(t *testing.T) {
	for name, c := range map[string]struct {
		ahead, room, rows int
		after             time.Duration
	}{
		"at once, at the front":                      {ahead: 0, room: 1},
		"at once, if there is room for those ahead":  {ahead: 4, room: 5},
		"after a turn, if the one ahead leaves it":   {ahead: 1, room: 1, after: 30 * time.Second},
		"after a turn for each":                      {ahead: 3, room: 1, after: 90 * time.Second},
		"in the end, however many have no agent":     {ahead: 500, room: 1, after: 2 * time.Minute},
		"later, where those ahead are slower to ask": {ahead: 1, room: 1, rows: 1000, after: 100 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			var place placeInLine
			for waited := time.Duration(0); waited <= c.after; waited += time.Second {
				assert.Equal(t, waited == c.after, place.mayTake(start.Add(waited), c.ahead, c.room, c.rows), waited)
			}
		})
	}
}

func TestATurnStartsAgainWhenTheSetFills(t *testing.T) {
	var place placeInLine
	place.mayTake(start, 1, 1, 0)
	assert.False(t, place.mayTake(start.Add(time.Minute), 1, 0, 0))
	assert.False(t, place.mayTake(start.Add(2*time.Minute), 1, 1, 0))
}
