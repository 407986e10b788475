package verdict

import (
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// EventType is the type of a Kubernetes Event.
type EventType string

const (
	Normal  EventType = "Normal"
	Warning EventType = "Warning"
)

// An Event is something that an operator would want to find in "kubectl describe node".
type Event struct {
	Type    EventType
	Reason  string
	Message string
}

// maxEvents is the most Events that can wait for TakeEvents. Later ones are dropped.
const maxEvents = 256

// TakeEvents returns what has happened since the last call.
func (e *Engine) TakeEvents() []Event {
	events := e.events
	e.events = nil
	return events
}

// TakeNotes returns what has happened since the last call that belongs in the node's history,
// and that the plan does not show. The entries have no time.
func (e *Engine) TakeNotes() []nodeapi.HistoryEntry {
	notes := e.notes
	e.notes = nil
	return notes
}

func (e *Engine) addNote(note nodeapi.HistoryEntry) {
	if len(e.notes) < maxEvents {
		e.notes = append(e.notes, note)
	}
}

func (e *Engine) addEvent(kind EventType, reason, format string, args ...any) {
	if len(e.events) < maxEvents {
		e.events = append(e.events, Event{Type: kind, Reason: reason, Message: nodeapi.Clean(fmt.Sprintf(format, args...))})
	}
}

func (e *Engine) addFindingEvent(probe string, f nodeapi.Finding) {
	if findingLevel(f) == levelOK {
		e.addEvent(Normal, f.Reason, "%s: %s", probe, f.Text())
		return
	}
	// The evidence is cut first, so that the advice always fits.
	advice := nodeapi.Cut(strings.TrimSpace(f.Remedy+" It clears "+f.Clears.HowItClears(f.Part)+"."), nodeapi.MaxMessage*2/3)
	e.addEvent(Warning, f.Reason, "%s. %s", nodeapi.Cut(probe+": "+strings.TrimSuffix(f.Text(), "."), nodeapi.MaxMessage-len(advice)-2), advice)
}

// noteStatusAndAddEvents records when a probe's status changed, and adds Events for its new
// findings and for its recovery. It adds none before the Node has been seen, because the Node
// may show that an earlier agent already sent them.
func (e *Engine) noteStatusAndAddEvents(now Moment, p *probe) {
	before, status := p.Status, p.status()
	if status != before && status != "" {
		p.Status, p.Since = status, now.Uptime
	}
	if e.node.UID == "" || p.policy.Condition.Type == "" {
		return
	}
	settled := p.Damper.Decided && !e.pendingGateWaitsFor(p.policy.Name)
	for _, f := range p.takeFindingsThatNeedEvents(settled) {
		e.addFindingEvent(p.policy.Name, f)
		e.unsaved = true
	}
	if settled && status == nodeapi.OK && levelOf(before) > levelUnknown {
		e.addEvent(Normal, "ProbeRecovered", "%s: healthy again", p.policy.Name)
	}
}

// takeFindingsThatNeedEvents returns the published findings that need an Event, and marks them
// as sent. A latch always gets one. Any other finding gets one only if it is above info and
// the verdict has settled. A finding that escalates gets a second.
func (p *probe) takeFindingsThatNeedEvents(settled bool) (due []nodeapi.Finding) {
	var sent []string
	for _, f := range p.published() {
		key := keyOf(f)
		isNew := false
		switch l := p.Evidence.Latches[key]; {
		case l != nil:
			isNew = !l.EventSent
			l.EventSent = true
		case slices.Contains(p.EventsSent, key):
		case settled && findingLevel(f) > levelOK:
			isNew = true
		default:
			continue
		}
		sent = append(sent, key)
		if f.Escalated != "" {
			isNew = isNew || !slices.Contains(p.EventsSent, escalationKey(f))
			sent = append(sent, escalationKey(f))
		}
		if isNew {
			due = append(due, f)
		}
	}
	p.EventsSent = sent
	return due
}

func escalationKey(f nodeapi.Finding) string { return "escalated: " + keyOf(f) }

func (e *Engine) addGateEvent(g *gate, before nodeapi.GateState) {
	switch {
	case g.State == before || g.empty || e.node.UID == "":
	case g.State == nodeapi.Closed:
		e.addEvent(Warning, "GateClosed", "gate %s is closed by %s", g.policy.Name, strings.Join(g.Causes, ", "))
	case before == nodeapi.Closed:
		// A pending gate that opens gets no Event: that is normal, and thousands of nodes may start at once.
		e.addEvent(Normal, "GateOpened", "gate %s is open", g.policy.Name)
	}
}
