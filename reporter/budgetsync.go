package reporter

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// acquireSlots makes the attempts that are due, and reports whether there were any.
func (s *syncer) acquireSlots(ctx context.Context, node *corev1.Node) (attempted bool) {
	for _, c := range s.budget.sortedClaims() {
		if !c.attemptDue(time.Now()) {
			continue
		}
		if allowedAt := s.rate.allowedAt(urgentWrite); time.Now().Before(allowedAt) {
			c.nextAttempt = allowedAt
			continue
		}
		attempted = true
		a := (&attempter{syncer: s, claim: c, node: node}).run(ctx)
		if a.err != nil && hasTaint(node, c.taintKey) {
			slog.Warn("cannot confirm the budget; the taint stays", "gate", c.gate, "err", a.err)
		}
		events := s.budget.recordAttempt(time.Now(), c, node, a)
		if ctx.Err() == nil {
			s.RecordEvents(events...)
		}
	}
	return attempted
}

// recordCreate takes the result of creating a Lease, and reports whether this node now holds it.
func (s *syncer) recordCreate(created lease, err error) (bool, error) {
	if err == nil {
		s.rate.spend(time.Now())
	}
	return s.budget.held.recordCreate(created, err)
}

// loadHeldLeases lists the node's Leases unless they are known. This also finds one
// that was left by a crash, or by a request whose response was lost.
func (s *syncer) loadHeldLeases(ctx context.Context, node *corev1.Node) error {
	if s.budget.held.listed {
		return nil
	}
	leases, err := s.listOwnLeases(ctx, node)
	if err == nil {
		s.budget.held.recordList(leases)
	}
	return err
}

// releaseLeases gives back the Leases that are not needed, unless it is waiting after a failure,
// or does not know yet which devices are tainted.
func (s *syncer) releaseLeases(ctx context.Context, node *corev1.Node) {
	if !s.budget.releaseDue(time.Now()) || s.editor.devices.unread {
		return
	}
	err := s.deleteUnneededLeases(ctx, node)
	if firstFailure := s.budget.recordRelease(time.Now(), err); firstFailure && ctx.Err() == nil {
		slog.Warn("cannot free budget slots; still trying", "err", err)
	}
}

func (s *syncer) deleteUnneededLeases(ctx context.Context, node *corev1.Node) (err error) {
	if err := s.loadHeldLeases(ctx, node); err != nil {
		return err
	}
	if slices.ContainsFunc(s.budget.unneededLeases(s.editor.devices.asTaints(node)), func(l lease) bool { return l.kind != ticket }) {
		// Read the Node again: the watch may be behind, and the taint still on.
		if node, err = s.freshNode(ctx); err != nil {
			return err
		}
	}
	for _, unneeded := range s.budget.unneededLeases(s.editor.devices.asTaints(node)) {
		if err := s.budget.held.recordDelete(unneeded, s.deleteLease(ctx, unneeded)); err != nil {
			return err
		}
	}
	return nil
}
