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
		a := s.newAttempter(c, node)
		s.recordAttempt(ctx, a, a.run(ctx))
	}
	return attempted
}

func (s *syncer) newAttempter(c *claim, node *corev1.Node) *attempter {
	return &attempter{
		Reporter: s.Reporter, held: &s.budget.held, clusterSize: &s.budget.clusterSize, claim: c, node: node,
		writtenNode: func() (*corev1.Node, error) { return node, nil },
	}
}

func (s *syncer) recordAttempt(ctx context.Context, a *attempter, result attempt) {
	for range a.created {
		s.rate.spend(time.Now())
	}
	if result.err != nil && hasTaint(a.node, a.claim.taintKey) {
		slog.Warn("cannot confirm the budget; the taint stays", "gate", a.claim.gate, "err", result.err)
	}
	events := s.budget.recordAttempt(time.Now(), a.claim, a.node, result)
	if ctx.Err() == nil {
		s.RecordEvents(events...)
	}
}

// loadHeldLeases lists the node's Leases unless they are known. This also finds one
// that was left by a crash, or by a request whose response was lost.
func (r *Reporter) loadHeldLeases(ctx context.Context, held *heldLeases, node *corev1.Node) error {
	if held.listed {
		return nil
	}
	leases, err := r.listOwnLeases(ctx, node)
	if err == nil {
		held.recordList(leases)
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
	if err := s.loadHeldLeases(ctx, &s.budget.held, node); err != nil {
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
