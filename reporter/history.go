package reporter

import (
	"context"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/nodeapi"
)

// The history annotation is of less worth than anything else that the agent writes. It never causes
// a write, it stops growing when the Node is nearly full, and a refusal of it holds nothing else back.

// historyPause is how long the history is left out after the API server has refused it.
const historyPause = time.Minute

var historyEntry = entry{annotationKind, nodeapi.HistoryAnnotation}

// historyEdit returns the edit to send along with some others, if they change the state annotation.
func (d diff) historyEdit(others []edit) (_ edit, due bool) {
	history, had := d.plan.History, d.node.Annotations[nodeapi.HistoryAnnotation]
	if history == "" || history == had || !slices.ContainsFunc(others, func(e edit) bool { return e.entry == annotationEntry }) {
		return edit{}, false
	}
	e := edit{historyEntry, history, func(p *patch) { p.Metadata.Annotations[nodeapi.HistoryAnnotation] = history }}
	return e, sizeAfter(d.node, newPatch(d.node, append(slices.Clone(others), e)).Metadata.Annotations) <= maxAnnotations-nodeapi.MaxHistory
}

// sendWithHistory sends edits with the history if that is due, and again without it if it is refused.
// An admission policy from before the annotation does that.
func (s *syncer) sendWithHistory(ctx context.Context, d diff, edits []edit) error {
	history, due := d.historyEdit(edits)
	if !due || time.Since(s.historyRefusedAt) < historyPause {
		return s.sendEdits(ctx, d.node, edits)
	}
	denial := s.sendEdits(ctx, d.node, append(slices.Clone(edits), history))
	if !apierr.IsDenied(denial) {
		return denial
	}
	if err := s.sendEdits(ctx, d.node, edits); err != nil {
		return err
	}
	if s.historyRefusedAt.IsZero() {
		s.RecordEvents(warning("HistoryDenied", "the API server refuses our %s, so the history is only kept on the node: %v", historyEntry, denial))
	}
	s.historyRefusedAt = time.Now()
	return nil
}
