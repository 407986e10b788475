package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"

	"nodefit.io/nodefit/internal/history"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// A recorder keeps the node's history for the loop.
type recorder struct {
	journal history.Journal
	// whole and annotation are the journal as of its last change. unsaved is set until the file has that.
	whole      *nodeapi.History
	annotation string
	unsaved    bool
	// choice is the last config that was recorded.
	choice *choice
	// plan is the engine's latest, and published the same with the annotation.
	plan, published *verdict.Plan
}

// adoptHistory takes what the Node knows and the file may not.
func (l *loop) adoptHistory(node verdict.Node) {
	h, err := nodeapi.ReadHistory(node.Annotations)
	if err != nil {
		l.warn("HistoryUnreadable", "it is replaced at the next change: %v", err)
	}
	l.history.journal.Merge(h)
}

// recordHistory brings the journal up to date, and returns the plan with its annotation.
func (l *loop) recordHistory(plan *verdict.Plan) *verdict.Plan {
	r, now := &l.history, l.now().Wall
	r.journal.Boot(now, plan.Summary.Booted, plan.Summary.BootID)
	if r.choice != l.choice {
		r.choice = l.choice
		id, description := l.choice.describe()
		r.journal.Config(now, id, description)
	}
	for _, note := range l.engine.TakeNotes() {
		r.journal.Note(now, note)
	}
	r.journal.Observe(now, history.State{
		Summary: plan.Summary, Measured: l.engine.Measured, NodeSeen: l.node.UID != "", Taints: l.node.Taints,
		ObserveRequested: nodeapi.ObserveRequested(l.node.Annotations),
	})

	changed := r.journal.TakeChanged()
	if changed || r.whole == nil {
		r.whole, r.annotation, r.unsaved = new(r.journal.History(l.NodeName)), r.journal.Annotation(), r.unsaved || changed
	}
	if plan != r.plan || r.published.History != r.annotation {
		published := *plan
		published.History = r.annotation
		r.plan, r.published = plan, &published
	}
	return r.published
}

// describe gives a checksum of the config in force, and says what kind it is.
func (c *choice) describe() (id, description string) {
	sum := sha256.Sum256(fmt.Append(nil, string(c.file.data), c.file.parsed.Matching(c.nodeLabels)))
	if c.err != nil {
		return fmt.Sprintf("%x kept", sum[:4]), "the file was refused: " + c.err.Error()
	}
	return fmt.Sprintf("%x", sum[:4]), fmt.Sprintf("mode %s, ruleset %d", c.config.Policy.Mode, max(c.config.Policy.Ruleset, 1))
}

func (l *loop) saveHistory() {
	r := &l.history
	if !r.unsaved || r.whole == nil {
		return
	}
	r.unsaved = false
	data, err := json.Marshal(r.whole)
	if err != nil {
		slog.Error("cannot encode the history", "err", err)
		return
	}
	l.historySaver.Save(data)
}

func (a *agent) serveHistory(w http.ResponseWriter, _ *http.Request) {
	h := a.lastStep.Load().history
	if h == nil {
		http.Error(w, "the agent has not started to measure; try again, or run \"nodefit history\"", http.StatusServiceUnavailable)
		return
	}
	writeJSON(w, h)
}
