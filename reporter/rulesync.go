package reporter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/internal/devicerule"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// slicesWait is how long a sync waits for the first list of the node's ResourceSlices.
const slicesWait = 2 * time.Second

// placeDeviceTaints decides, for each gate that is closed only for some devices, where its taint goes.
// It makes no request on a node that has no use for rules.
func (s *syncer) placeDeviceTaints(ctx context.Context, plan *verdict.Plan, node *corev1.Node) {
	t := &s.editor.devices
	before := t.placements
	t.placements = map[string]placement{}
	recorded := s.editor.summaries.of(node)
	if !t.listed && !t.unread && recorded != nil && recorded.Owns.DeviceTaints {
		t.assume(recorded, node)
	}
	inUse := t.unread || len(t.existing)+len(plan.Devices) > 0
	if !inUse && (t.listed || !plan.DeviceScope) {
		t.nextList = time.Time{}
		return
	}
	if !time.Now().Before(t.nextList) {
		s.loadRules(ctx, node)
	}
	if len(plan.Devices) == 0 {
		t.lastRefusal = ""
		return
	}

	waiting, cancel := context.WithTimeout(ctx, slicesWait)
	defer cancel()
	offered, err := s.DRADevices(waiting)
	for gate, faulty := range plan.Devices {
		p := place(faulty, offered, node, plan.Summary.FailedPrefix+gate)
		if err != nil {
			p.whyNot = "the node's ResourceSlices cannot be read"
		}
		if kept, ok := t.keep(scopeOf(recorded, gate), scopeOf(plan.Summary, gate).Subjects, node, p.taintKey); ok && p.unmatched {
			p = kept
		}
		t.placements[gate] = p
	}
	if t.refusal != "" {
		t.refuse(t.refusal)
	}
	s.reportFallbacks(before, recorded)
}

// scopeOf returns what a summary, which may be nil, says of a gate's devices.
func scopeOf(summary *nodeapi.Summary, gate string) nodeapi.DeviceScope {
	if summary != nil {
		if g, _ := summary.Gate(gate); g.Devices != nil {
			return *g.Devices
		}
	}
	return nodeapi.DeviceScope{}
}

// reportFallbacks sends an Event for each gate whose taint has just fallen back on the Node.
func (s *syncer) reportFallbacks(before map[string]placement, recorded *nodeapi.Summary) {
	for gate, p := range s.editor.devices.placements {
		if p.whyNot != "" && before[gate].whyNot == "" && scopeOf(recorded, gate).WhyNot == "" {
			s.RecordEvents(warning("DeviceNotTainted", "the taint of gate %s is for the whole node, and not only for its faulty devices: %s", gate, p.whyNot))
		}
	}
}

// loadRules reads the node's rules. That also finds one that someone has deleted.
func (s *syncer) loadRules(ctx context.Context, node *corev1.Node) {
	t := &s.editor.devices
	t.nextList = time.Now().Add(withJitter(confirmInterval))
	version, rules, err := s.listRules(ctx, node)
	switch {
	case err == nil:
		t.version, t.existing, t.unconfirmed, t.refusal = version, rules, map[rule]bool{}, ""
		t.listed, t.unread, t.mustList = true, false, false
	case errors.Is(err, devicerule.ErrNotServed), apierrors.IsForbidden(err) && !t.listed && !t.unread:
		t.existing, t.refusal, t.listed, t.unread = nil, err.Error(), true, false
	default:
		t.recordFailure(time.Now(), err)
	}
}

// createRules makes the rules that the budget allows, and reports whether it tried any.
func (s *syncer) createRules(ctx context.Context, plan *verdict.Plan, node *corev1.Node) (tried bool) {
	t := &s.editor.devices
	for _, taint := range plan.Taints {
		if c := s.budget.claims[taint.Gate]; c != nil && c.state() != claimGranted {
			continue
		}
		missing := slices.DeleteFunc(slices.Clone(t.placements[taint.Gate].rules), t.has)
		if t.mustList || len(missing) == 0 || !s.rate.admit(time.Now(), urgentWrite) {
			continue
		}
		tried = true
		s.rate.spend(time.Now())
		if err := s.createEach(ctx, node, missing); err != nil && ctx.Err() == nil {
			slog.Warn("cannot taint a device", "err", err)
			before := maps.Clone(t.placements)
			t.recordFailure(time.Now(), err)
			s.reportFallbacks(before, s.editor.summaries.of(node))
		}
	}
	if !t.mustList && !slices.ContainsFunc(slices.Collect(maps.Values(t.placements)), func(p placement) bool { return !t.isComplete(p) }) {
		t.failures = 0
	}
	return tried
}

func (s *syncer) createEach(ctx context.Context, node *corev1.Node, rules []rule) error {
	t := &s.editor.devices
	for _, r := range rules {
		err := s.createRule(ctx, t.version, node, r)
		if err == nil || mayHaveSucceeded(err) {
			t.existing[r], t.unconfirmed[r] = ruleName(node, r), err != nil
		}
		if err != nil {
			return fmt.Errorf("create a DeviceTaintRule for %s: %w", r.device, err)
		}
		slog.Info("device tainted", "driver", r.driver, "device", r.device, "key", r.taintKey)
	}
	t.lastRefusal = ""
	return nil
}

// deleteRules removes the rules that are no longer needed. An agent with no config keeps them
// all, unless the Node's annotation says to observe.
func (s *syncer) deleteRules(ctx context.Context, plan *verdict.Plan, node *corev1.Node) {
	t := &s.editor.devices
	keepAll := plan.Summary == nil && !nodeapi.ObserveRequested(node.Annotations)
	if keepAll || t.unread || time.Now().Before(t.nextDelete) {
		return
	}
	for _, r := range t.unneeded(plan, s.budget) {
		if err := s.deleteRule(ctx, t.version, t.existing[r]); err != nil {
			slog.Warn("cannot lift a device's taint; still trying", "err", err)
			t.unconfirmed[r], t.nextDelete = mayHaveSucceeded(err), t.nextList
			return
		}
		slog.Info("device taint lifted", "driver", r.driver, "device", r.device, "key", r.taintKey)
		delete(t.existing, r)
		s.wake.notify() // sync again, to record it in the annotation
	}
}
