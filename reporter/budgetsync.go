package reporter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// acquireSlots makes the attempts that are due, and reports whether there were any.
func (s *syncer) acquireSlots(ctx context.Context, node *corev1.Node) (attempted bool) {
	for _, c := range s.budget.sortedClaims() {
		if !c.attemptDue(time.Now()) {
			continue
		}
		attempted = true
		a := s.acquireSlot(ctx, node, c)
		if a.err != nil && hasTaint(node, c.taintKey) {
			slog.Warn("cannot confirm the budget; the taint stays", "gate", c.set.gate, "err", a.err)
		}
		events := s.budget.recordAttempt(time.Now(), c, node, a)
		if ctx.Err() == nil {
			s.RecordEvents(events...)
		}
	}
	return attempted
}

// acquireSlot uses a slot that the node already holds, or else tries to take one.
func (s *syncer) acquireSlot(ctx context.Context, node *corev1.Node, c *claim) attempt {
	if err := s.loadHeldSlots(ctx, node); err != nil {
		return attempt{err: err}
	}
	size, err := s.setSize(ctx, c.set)
	if err != nil || size == 0 {
		return attempt{err: err}
	}
	if name, found := s.budget.held.findUsable(c.set, size, c.taintKey); found {
		return attempt{slot: name, setSize: size}
	}
	for range c.slotsToTry(node, size) {
		created, err := s.createSlot(ctx, newLease(node, c.set, c.search.next(size), c.taintKey))
		if ours, err := s.budget.held.recordCreate(created, err); ours || err != nil {
			return attempt{slot: created.name, setSize: size, err: err}
		}
	}
	return attempt{setSize: size}
}

// loadHeldSlots lists the node's slots unless they are known. This also finds a
// slot that was left by a crash, or by a request whose response was lost.
func (s *syncer) loadHeldSlots(ctx context.Context, node *corev1.Node) error {
	if s.budget.held.listed {
		return nil
	}
	slots, err := s.listSlots(ctx, node)
	if err == nil {
		s.budget.held.recordList(slots)
	}
	return err
}

// setSize returns how many slots a set has.
func (s *syncer) setSize(ctx context.Context, set slotSet) (int, error) {
	if s.budget.clusterSize.neededFor(time.Now(), set.limit) {
		var page corev1.NodeList
		if err := s.api.core.get().Resource("nodes").Param("limit", "1").Do(ctx).Into(&page); err != nil {
			return 0, fmt.Errorf("count the Nodes: %w", err)
		}
		nodes, err := totalNodes(&page)
		if err != nil {
			return 0, err
		}
		s.budget.clusterSize = nodeCount{nodes: nodes, countedAt: time.Now()}
	}
	return set.limit.Of(s.budget.clusterSize.nodes), nil
}

// totalNodes returns the length of a whole list of Nodes, given its first page.
func totalNodes(page *corev1.NodeList) (int, error) {
	switch {
	case page.RemainingItemCount != nil:
		return len(page.Items) + int(*page.RemainingItemCount), nil
	case page.Continue != "":
		return 0, errors.New("the API server does not count the Nodes; set maxTainted to a number")
	}
	return len(page.Items), nil
}

// releaseSlots gives back the slots that are not needed, unless it is waiting after a failure.
func (s *syncer) releaseSlots(ctx context.Context, node *corev1.Node) {
	if !s.budget.releaseDue(time.Now()) {
		return
	}
	err := s.deleteUnneededSlots(ctx, node)
	if firstFailure := s.budget.recordRelease(time.Now(), err); firstFailure && ctx.Err() == nil {
		slog.Warn("cannot free budget slots; still trying", "err", err)
	}
}

func (s *syncer) deleteUnneededSlots(ctx context.Context, node *corev1.Node) error {
	if err := s.loadHeldSlots(ctx, node); err != nil || len(s.budget.unneededSlots(node)) == 0 {
		return err
	}
	// Read the Node again: the watch may be behind, and the taint still on.
	node, err := s.freshNode(ctx)
	if err != nil {
		return err
	}
	for _, unneeded := range s.budget.unneededSlots(node) {
		if err := s.budget.held.recordDelete(unneeded, s.deleteSlot(ctx, unneeded)); err != nil {
			return err
		}
	}
	return nil
}
