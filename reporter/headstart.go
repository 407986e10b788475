package reporter

// A new taint takes two writes of the Node, one for the condition and one for the taint, and
// some four requests for its slot. A head start makes those requests while the first write is
// under way:
//
//	sync       ── write the condition ── remove old taints ──┬── add the taint
//	head start ── count, list, create the slot ──────────────┘
//
// Until finish, the attempt has the held Leases, the size of the cluster and its claim's place
// in line to itself. The writes use none of those.

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A headStart is a claim's first attempt, in a goroutine of its own.
type headStart struct {
	*syncer
	attempter *attempter
	// written is closed when the Node has been written, or when writeErr says why not.
	written  chan struct{}
	writeErr error
	result   chan attempt
}

// beginHeadStart returns nil unless a taint is about to be added for the first time.
func (s *syncer) beginHeadStart(ctx context.Context, node *corev1.Node) *headStart {
	claims := s.budget.sortedClaims()
	first := slices.IndexFunc(claims, func(c *claim) bool { return c.attemptDue(time.Now()) })
	if first < 0 {
		return nil
	}
	c, rateLimited := claims[first], time.Now().Before(s.rate.allowedAt(urgentWrite))
	if c.attempted || hasTaint(node, c.taintKey) || rateLimited {
		return nil
	}
	c.attempted = true // if the Node cannot be written, later attempts wait until it can
	h := &headStart{syncer: s, written: make(chan struct{}), result: make(chan attempt, 1)}
	h.attempter = s.newAttempter(c, node)
	h.attempter.writtenNode, h.attempter.hurry = h.awaitWrite, true
	go func() { h.result <- h.attempter.run(ctx) }()
	return h
}

func (h *headStart) awaitWrite() (*corev1.Node, error) {
	if <-h.written; h.writeErr != nil {
		return nil, h.writeErr
	}
	return h.cachedNode()
}

// finish takes the outcome of the writes, and waits for the attempt. If they have failed, no
// taint can follow, so it gives back the slots that the attempt took.
func (h *headStart) finish(ctx context.Context, writeErr error) {
	h.writeErr = writeErr
	close(h.written)
	result := <-h.result
	if writeErr == nil {
		h.recordAttempt(ctx, h.attempter, result)
		return
	}
	for _, l := range h.attempter.created {
		// One that cannot be deleted is used or released by a later sync.
		_ = h.budget.held.recordDelete(l, h.deleteLease(ctx, l))
	}
}
