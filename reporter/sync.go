package reporter

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// conflictRetries is how many times a write is retried, without delay, after a resourceVersion conflict.
const conflictRetries = 8

var errReplaced = errors.New("the Node was deleted or replaced")

// A syncer makes the requests that bring one Node object in line with the plan.
// Its editor and its budget decide what they are. Only one goroutine may use it.
type syncer struct {
	*Reporter
	uid       types.UID
	editor    *editor
	budget    *budget
	heartbeat heartbeat
	rate      writeRate
	// heldBack is an entry of the last write that the rate limit held back.
	heldBack entry
	// writeUnconfirmed is set after a write that may or may not have been made.
	writeUnconfirmed bool
	// deniedSyncs counts the syncs in a row in which the API server allowed no write at all.
	deniedSyncs int
	// historyRefusedAt is when it last refused the history annotation.
	historyRefusedAt time.Time
}

func (r *Reporter) newSyncer(node *corev1.Node) *syncer {
	e := newEditor(r.inPod, r.RecordEvents)
	return &syncer{Reporter: r, uid: node.UID, editor: e, budget: e.budget}
}

// sync writes what differs from the plan. It returns when it must run again, even
// if neither the plan nor the Node has changed.
//
// The order matters. The annotation is written first, so that whatever we add to
// the Node is recorded as ours. A slot is taken before its taint is added, and released after
// the taint is removed. Where a taint moves between the Node and its devices, the
// new one is added before the old one is removed.
func (s *syncer) sync(ctx context.Context, plan *verdict.Plan) (next time.Time, err error) {
	if s.writeUnconfirmed {
		if err := s.refresh(ctx); err != nil {
			return next, err
		}
		s.writeUnconfirmed = false
	}
	node, err := s.cachedNode()
	if err != nil {
		return next, err
	}
	s.placeDeviceTaints(ctx, plan, node)
	now := time.Now()
	s.editor.startSync(now, plan, node)
	s.rate.startSync(now, summaryOf(plan))
	s.editor.rateLimited = s.rate.limited(now)
	s.heartbeat.setPeriod(now, plan.Heartbeat, node)
	heartbeatDue := s.heartbeat.due(now)

	head := s.beginHeadStart(ctx, s.editor.devices.asTaints(node))
	statusErr := s.write(ctx, plan, heartbeatDue, func(d diff) ([]edit, error) { return s.editor.statusEdits(d, heartbeatDue) })
	if err = statusErr; err == nil || apierr.IsDenied(err) {
		// Write taints before waiting for slots, so that removing a taint never waits for the budget.
		err = s.write(ctx, plan, false, s.editor.taintEdits)
	}
	if head != nil {
		head.finish(ctx, err)
	}
	if statusErr == nil && heartbeatDue {
		s.heartbeat.recordWrite(time.Now())
		s.budget.recheck(time.Now())
	}
	if err != nil {
		return next, err
	}
	if node, err = s.cachedNode(); err != nil {
		return next, err
	}
	attempted := s.acquireSlots(ctx, s.editor.devices.asTaints(node)) || head != nil
	if s.createRules(ctx, plan, node) || attempted {
		if err := s.write(ctx, plan, false, s.editor.taintEdits); err != nil {
			return next, err
		}
	}
	s.editor.withholdDeniedTaints(time.Now(), plan)
	if node, err = s.cachedNode(); err != nil {
		return next, err
	}
	s.deleteRules(ctx, plan, node)
	s.releaseLeases(ctx, node)
	_, _, retry := s.editor.writeBackoff.delayed()
	return earliest(s.heartbeat.next, retry, s.budget.nextRetry(), s.editor.devices.nextList, s.rate.nextChange(time.Now())), statusErr
}

// cachedNode returns the Node as last seen, unless it has been deleted or replaced.
func (s *syncer) cachedNode() (*corev1.Node, error) {
	if node := s.node(); node != nil && node.UID == s.uid {
		return node, nil
	}
	return nil, errReplaced
}

// freshNode is like cachedNode, but reads the Node from the API server first.
func (s *syncer) freshNode(ctx context.Context) (*corev1.Node, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	return s.cachedNode()
}

// write sends the edits that compute returns, in one request if it can. After a
// conflict it reads the Node and computes them again. Edits that are over the rate
// limit are left for a later sync, unless the write is a heartbeat.
func (s *syncer) write(ctx context.Context, plan *verdict.Plan, isHeartbeat bool, compute func(diff) ([]edit, error)) error {
	for try := 0; ; try++ {
		node, err := s.cachedNode()
		if err != nil {
			return err
		}
		d := s.editor.diff(time.Now(), plan, node)
		edits, err := compute(d)
		if err != nil || len(edits) == 0 {
			return err
		}
		class := classify(d, edits)
		if s.editor.rateLimited && d.recorded != nil && !d.recorded.RateLimited {
			class = urgentWrite // the annotation must be able to say that it is behind
		}
		if !isHeartbeat && !s.rate.admit(time.Now(), class) {
			s.editor.recordFailure(d)
			s.heldBack = edits[len(edits)-1].entry
			return nil
		}
		if err = s.sendWithHistory(ctx, d, edits); apierr.IsDenied(err) {
			err = s.sendOneByOne(ctx, edits, err)
		}
		if err == nil && !isHeartbeat {
			s.rate.spend(time.Now())
		}
		if err != nil && !apierr.IsDenied(err) {
			s.editor.recordFailure(d)
		}
		if !apierrors.IsConflict(err) || try == conflictRetries {
			s.writeUnconfirmed = s.writeUnconfirmed || mayHaveSucceeded(err)
			return err
		}
		if err := s.refresh(ctx); err != nil {
			return err
		}
	}
}

func (s *syncer) sendEdits(ctx context.Context, node *corev1.Node, edits []edit) error {
	if err := s.send(ctx, newPatch(node, edits)); err != nil {
		return err
	}
	s.editor.recordWrite(time.Now(), edits)
	for _, e := range edits {
		if e.entry.kind == taintKind && e.value == "" {
			slog.Info("taint lifted", "key", e.entry.key)
		} else if e.entry.kind == taintKind {
			slog.Info("taint added", "taint", e.value)
		}
	}
	return nil
}

// sendOneByOne is for edits that were denied as one patch. It writes each on its
// own, so that one entry that an admission policy denies does not block the rest.
func (s *syncer) sendOneByOne(ctx context.Context, edits []edit, denial error) error {
	node, err := s.freshNode(ctx) // the cause may be that the Node was replaced
	if err != nil {
		return err
	}
	if err := s.send(ctx, newPatch(node, nil)); err != nil {
		return err // even an empty patch fails, so every edit would
	}
	var denied []string
	for _, e := range edits {
		if node, err = s.cachedNode(); err != nil {
			return err
		}
		if err := s.sendEdits(ctx, node, []edit{e}); apierr.IsDenied(err) {
			s.editor.writeBackoff.recordDenial(time.Now(), e)
			denied, denial = append(denied, e.entry.String()), err
		} else if err != nil {
			return err
		}
	}
	if len(denied) > 0 {
		s.RecordEvents(warning("WriteDenied", "the API server refuses our %s: %v", nodeapi.Cut(strings.Join(denied, ", "), nodeapi.MaxMessage/2), denial))
		s.wake.notify() // sync again, to record the denial in the annotation
	}
	return nil
}
