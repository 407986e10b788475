package reporter

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/version"
)

// conflictRetries is how often a write is redone at once on a Node that others keep changing.
const conflictRetries = 8

var errReplaced = errors.New("the Node was deleted or replaced")

// A syncer brings one Node object in line with plans. It belongs to Run's goroutine.
type syncer struct {
	*Reporter
	uid    types.UID
	budget *budget
	// owned outlasts the annotation, should someone delete that.
	owned        nodeapi.Owned
	published    map[string]corev1.NodeCondition
	writeBackoff writeBackoff
	conflicts    []string
	heartbeat    time.Time
	period       time.Duration
	// doubtful is set after a write that may or may not have been made.
	doubtful bool
	// refusals counts the syncs in a row that the API server has refused outright.
	refusals int
	// recorded is the annotation as last parsed. Parsing is the dearest part of a diff.
	recorded     *nodeapi.Summary
	recordedText string
}

func (r *Reporter) newSyncer(node *corev1.Node) *syncer {
	return &syncer{Reporter: r, uid: node.UID, budget: newBudget(), published: map[string]corev1.NodeCondition{}, writeBackoff: writeBackoff{}}
}

// sync writes what differs, and returns when it next has something to do unprompted.
//
// The order keeps two promises. The annotation goes first, so that whatever we
// add is on record as ours. And a failed taint is only ever on while its slot is held.
func (s *syncer) sync(ctx context.Context, plan *verdict.Plan) (next time.Time, err error) {
	if s.doubtful {
		if err := s.refresh(ctx); err != nil {
			return next, err
		}
		s.doubtful = false
	}
	node, err := s.cachedNode()
	if err != nil {
		return next, err
	}
	s.writeBackoff.startSync(time.Now())
	s.budget.updateClaims(time.Now(), plan, node)
	beat := s.heartbeatDue(plan, node)

	statusErr := s.write(ctx, plan, func(d diff) ([]edit, error) { return s.statusEdits(d, beat) })
	if statusErr == nil && beat {
		s.heartbeat = time.Now().Add(withJitter(plan.Heartbeat))
		s.budget.recheck(time.Now())
	} else if statusErr != nil && !isDenied(statusErr) {
		return next, statusErr
	}
	// Taints are written before the budget is asked, as lifting one never waits for it.
	if err := s.write(ctx, plan, s.taintEdits); err != nil {
		return next, err
	}
	if node, err = s.cachedNode(); err != nil {
		return next, err
	}
	if s.acquireSlots(ctx, node) {
		if err := s.write(ctx, plan, s.taintEdits); err != nil {
			return next, err
		}
	}
	for _, t := range plan.Taints {
		if s.writeBackoff.denied(taintEntry(t.Key), t.String()) {
			s.budget.recordTaintDenied(time.Now(), t.Gate)
		}
	}
	if node, err = s.cachedNode(); err != nil {
		return next, err
	}
	s.releaseSlots(ctx, node)
	_, _, retry := s.writeBackoff.delayed()
	return earliest(s.heartbeat, retry, s.budget.nextRetry()), statusErr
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

// heartbeatDue picks up the rhythm of the agent before, so that a restart writes nothing.
func (s *syncer) heartbeatDue(plan *verdict.Plan, node *corev1.Node) bool {
	if s.period != plan.Heartbeat {
		s.period = plan.Heartbeat
		var age time.Duration
		if ready, ok := findCondition(node, nodeapi.ReadyCondition); ok {
			if age = time.Since(ready.LastHeartbeatTime.Time); age < 0 || age > s.period {
				age = s.period // overdue, or the clock has jumped
			}
		}
		s.heartbeat = time.Now().Add(withJitter(s.period) - age)
	}
	return !time.Now().Before(s.heartbeat)
}

func (s *syncer) statusEdits(d diff, beat bool) ([]edit, error) {
	labels, conflicts := d.labels()
	for _, key := range conflicts {
		if !slices.Contains(s.conflicts, key) {
			s.RecordEvents(warning("LabelConflict", "label %s was set by someone else, so it is left as %q and not set to %q", key, d.node.Labels[key], d.plan.Labels[key]))
		}
	}
	s.conflicts = conflicts
	return s.withAnnotation(d, slices.Concat(d.conditions(beat), labels))
}

func (s *syncer) taintEdits(d diff) ([]edit, error) {
	return s.withAnnotation(d, d.taints(s.budget.allowedTaints(d.plan, d.node)))
}

// withAnnotation drops the edits that must wait, and adds the one that records the rest.
func (s *syncer) withAnnotation(d diff, edits []edit) ([]edit, error) {
	edits = s.writeBackoff.filter(d.now.Time, edits)
	if d.plan.Summary == nil {
		return edits, nil
	}
	summary := s.summary(d.plan)
	summary.Owns = d.ownedAfter(edits)
	annotation, err := d.annotation(summary)
	s.owned = union(summary.Owns, nodeapi.Owned{
		Conditions: d.staleConditions(),
		Labels:     d.staleLabels(),
		Taints:     slices.DeleteFunc(d.ownTaints(), func(key string) bool { return !slices.Contains(d.owned.Taints, key) }),
	})
	return slices.Concat(s.writeBackoff.filter(d.now.Time, annotation), edits), err
}

// summary completes the plan's with what only the reporter knows.
func (s *syncer) summary(plan *verdict.Plan) nodeapi.Summary {
	summary := *plan.Summary
	summary.Agent, summary.InPod, summary.Gates = version.String(), s.inPod, slices.Clone(summary.Gates)
	for i, g := range summary.Gates {
		summary.Gates[i].Withheld = s.budget.withheld(g.Name)
		if g.Taint != nil && summary.Mode == nodeapi.Enforce && s.writeBackoff.denied(taintEntry(g.Taint.Key), g.Taint.String()) {
			summary.Gates[i].Withheld = nodeapi.WriteDenied
		}
	}
	return summary
}

func union(a, b nodeapi.Owned) nodeapi.Owned {
	return nodeapi.Owned{Conditions: merge(a.Conditions, b.Conditions), Taints: merge(a.Taints, b.Taints), Labels: merge(a.Labels, b.Labels)}
}

// merge returns the keys of both lists, sorted and once each.
func merge(a, b []string) []string {
	keys := slices.Concat(a, b)
	slices.Sort(keys)
	return slices.Compact(keys)
}

// diff compares a plan with the latest Node.
func (s *syncer) diff(plan *verdict.Plan) (diff, error) {
	node, err := s.cachedNode()
	if err != nil {
		return diff{}, err
	}
	if text := node.Annotations[nodeapi.StateAnnotation]; text != s.recordedText {
		s.recordedText = text
		s.recorded, _ = nodeapi.ReadSummary(node.Annotations)
	}
	d := diff{node: node, plan: plan, now: metav1.Now(), recorded: s.recorded, owned: s.owned, published: s.published}
	if d.recorded != nil {
		d.owned = union(d.owned, d.recorded.Owns)
	} else {
		for _, entry := range node.ManagedFields {
			d.owned.Labels = merge(d.owned.Labels, nodeapi.ManagedLabels(entry.FieldsV1.GetRawBytes()))
		}
	}
	for _, want := range plan.Conditions {
		if have, _ := findCondition(node, want.Type); string(have.Status) == want.Status {
			s.published[want.Type] = have
		}
	}
	return d, nil
}

// write makes the edits that compute finds, in one request if it can.
func (s *syncer) write(ctx context.Context, plan *verdict.Plan, compute func(diff) ([]edit, error)) error {
	for try := 0; ; try++ {
		d, err := s.diff(plan)
		if err != nil {
			return err
		}
		edits, err := compute(d)
		if err != nil || len(edits) == 0 {
			return err
		}
		if err = s.commit(ctx, d.node, edits); isDenied(err) {
			err = s.commitSingly(ctx, edits, err)
		}
		if err != nil && !isDenied(err) {
			s.owned = d.owned // a label that we failed to claim may be someone else's by now
		}
		if !apierrors.IsConflict(err) || try == conflictRetries {
			s.doubtful = s.doubtful || mayHaveSucceeded(err)
			return err
		}
		if err := s.refresh(ctx); err != nil {
			return err
		}
	}
}

func (s *syncer) commit(ctx context.Context, node *corev1.Node, edits []edit) error {
	if err := s.send(ctx, newPatch(node, edits)); err != nil {
		return err
	}
	for _, e := range edits {
		if s.writeBackoff.recordWrite(time.Now(), e) {
			s.RecordEvents(warning("WriteContested", "something keeps undoing our %s, so it is repaired less and less often", e.entry))
		}
		if e.entry.kind == taintKind && e.value == "" {
			slog.Info("taint lifted", "key", e.entry.key)
		} else if e.entry.kind == taintKind {
			slog.Info("taint added", "taint", e.value)
		}
	}
	return nil
}

// commitSingly publishes what an admission policy allows of edits that it refused together.
func (s *syncer) commitSingly(ctx context.Context, edits []edit, refusal error) error {
	node, err := s.freshNode(ctx) // a write to a Node that has been replaced is refused too
	if err != nil {
		return err
	}
	if err := s.send(ctx, newPatch(node, nil)); err != nil {
		return err // nothing is allowed, so there is no point in asking for each
	}
	var denied []string
	for _, e := range edits {
		if node, err = s.cachedNode(); err != nil {
			return err
		}
		if err := s.commit(ctx, node, []edit{e}); isDenied(err) {
			s.writeBackoff.recordDenial(time.Now(), e)
			denied, refusal = append(denied, e.entry.String()), err
		} else if err != nil {
			return err
		}
	}
	if len(denied) > 0 {
		s.RecordEvents(warning("WriteDenied", "the API server refuses our %s: %v", nodeapi.Cut(strings.Join(denied, ", "), nodeapi.MaxMessage/2), refusal))
		s.wake.notify() // for the annotation to say so
	}
	return nil
}
