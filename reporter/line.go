package reporter

// Nodes that find a set full wait in a line, so that a freed slot goes to the one that has waited
// longest and not to the one that happens to ask first. A node's ticket is a Lease named
//
//	<prefix of the set>waiting.<0 if damaged, else 1>.<arrival>.<hash of the node and the gate>
//
// The API server lists Leases by name, so the first few of a list are the front of the line.
// The line only orders the nodes. The slots alone keep the limit.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// lineFront is how many nodes of a line ask every frontInterval. The rest ask less often.
	lineFront     = 3
	frontInterval = 15 * time.Second
	// A node that is ahead may have no agent, and nobody else may remove its ticket. So a slot
	// that stays free goes to the next node after one turn, and to any after maxTurns.
	turn     = 2 * frontInterval
	maxTurns = 4
)

// A placeInLine is where a claim stands among the nodes that wait.
type placeInLine struct {
	// arrival is the Node's resourceVersion when the gate closed. Unlike the nodes' clocks, which
	// may be the very fault, it rises in the same way for all. It is empty before the first attempt.
	arrival string
	// ticket names the Lease that the claim should hold; empty if it does not wait.
	ticket string
	// reserved names the pool's slot that the node keeps while it waits for its gate's, if any.
	reserved string
	// freeSince is when a slot was first seen to be free and left to the nodes ahead.
	freeSince time.Time
}

// findArrival keeps the place that an earlier claim or agent had, or else takes the last one.
func (c *claim) findArrival(node *corev1.Node, held []lease) {
	if c.line.arrival != "" {
		return
	}
	c.line.arrival = fmt.Sprintf("%020s", node.ResourceVersion)
	for _, l := range held {
		if parts := strings.Split(l.name, "."); l.kind == ticket && l.gate == c.gate && len(parts) > 2 {
			c.line.arrival, c.line.ticket = min(c.line.arrival, parts[len(parts)-2]), l.name
		}
	}
}

func (c *claim) ticketName(set slotSet, node *corev1.Node) string {
	rank := 1
	if c.damaged {
		rank = 0
	}
	return fmt.Sprintf("%swaiting.%d.%s.%s", set.prefix, rank, c.line.arrival, shortHash(string(node.UID)+"/"+c.gate))
}

// nodesAhead returns the other nodes whose tickets come before ours.
func nodesAhead(tickets []leaseRow, ours leaseRow) (ahead []string) {
	for _, t := range tickets {
		if t.name < ours.name && t.holder != ours.holder && !slices.Contains(ahead, t.holder) {
			ahead = append(ahead, t.holder)
		}
	}
	return ahead
}

// reserve decides whether a node that finds a set full keeps the slot that it has just got.
//
// A node that needs two slots would wait for ever if they were never free at once. So it keeps
// the pool's slot that it has waited for, while it is first in its gate's line. Each line has
// only one such node, so few slots lie idle.
func (p *placeInLine) reserve(full *fullSet, got []string) {
	p.reserved = ""
	if full.name == nodeapi.MaxTainted && full.first && len(got) > 0 {
		p.reserved = got[0]
	}
}

// mayTake reports whether it is this node's turn for one of room free slots. rows is how much an
// attempt reads, which also slows the nodes ahead.
func (p *placeInLine) mayTake(now time.Time, ahead, room, rows int) bool {
	if room <= 0 || ahead < room {
		p.freeSince = time.Time{}
		return room > 0
	}
	if p.freeSince.IsZero() {
		p.freeSince = now
	}
	turns := min(ahead-room+1, maxTurns)
	return now.Sub(p.freeSince) >= time.Duration(turns)*max(turn, 2*time.Duration(rows)*waitingPausePerRow)
}
