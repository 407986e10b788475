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

// maxEvents bounds what waits to be taken.
const maxEvents = 256

// TakeEvents returns what has happened since the last call.
func (e *Engine) TakeEvents() []Event {
	events := e.events
	e.events = nil
	return events
}

func (e *Engine) tell(kind EventType, reason, format string, args ...any) {
	if len(e.events) < maxEvents {
		e.events = append(e.events, Event{Type: kind, Reason: reason, Message: nodeapi.Clean(fmt.Sprintf(format, args...))})
	}
}

func (e *Engine) tellFinding(probe string, f nodeapi.Finding) {
	if findingLevel(f) == levelOK {
		e.tell(Normal, f.Reason, "%s: %s", probe, f.Text())
		return
	}
	// The evidence is cut first, so that the advice always fits.
	advice := nodeapi.Cut(strings.TrimSpace(f.Remedy+" It clears "+f.Clears.Advice()+"."), nodeapi.MaxMessage*2/3)
	e.tell(Warning, f.Reason, "%s. %s", nodeapi.Cut(probe+": "+strings.TrimSuffix(f.Text(), "."), nodeapi.MaxMessage-len(advice)-2), advice)
}

// announceProbe dates a change of verdict, and tells of it and of new findings.
// It tells nothing before the Node is seen, which may show it all to be old news.
func (e *Engine) announceProbe(now Moment, p *probe) {
	before, status := p.Status, p.status()
	if status != before && status != "" {
		p.Status, p.Since = status, now.Uptime
	}
	if e.node.UID == "" || p.policy.Condition.Type == "" {
		return
	}
	settled := p.Damper.Decided && !e.comingUp(p.policy.Name)
	for _, f := range p.takeNews(settled) {
		e.tellFinding(p.policy.Name, f)
		e.unsaved = true
	}
	if settled && status == nodeapi.OK && levelOf(before) > levelUnknown {
		e.tell(Normal, "ProbeRecovered", "%s: healthy again", p.policy.Name)
	}
}

// takeNews returns the published findings that need an Event, and notes that they have had it.
// A latch always gets one. Any other finding gets one only if it is trouble,
// and the verdict has settled. A finding that escalates gets a second.
func (p *probe) takeNews(settled bool) (news []nodeapi.Finding) {
	var told []string
	for _, f := range p.published() {
		key := keyOf(f)
		isNew := false
		switch l := p.Evidence.Latches[key]; {
		case l != nil:
			isNew, l.EventSent = !l.EventSent, true
		case slices.Contains(p.EventsSent, key):
		case settled && findingLevel(f) > levelOK:
			isNew = true
		default:
			continue
		}
		told = append(told, key)
		if f.Escalated != "" {
			isNew = isNew || !slices.Contains(p.EventsSent, escalationKey(f))
			told = append(told, escalationKey(f))
		}
		if isNew {
			news = append(news, f)
		}
	}
	p.EventsSent = told
	return news
}

func escalationKey(f nodeapi.Finding) string { return "escalated: " + keyOf(f) }

func (e *Engine) announceGate(g *gate, before nodeapi.GateState) {
	switch {
	case g.State == before || g.empty || e.node.UID == "":
	case g.State == nodeapi.Closed:
		e.tell(Warning, "GateClosed", "gate %s is closed by %s", g.policy.Name, strings.Join(g.Causes, ", "))
	case before == nodeapi.Closed:
		// Gates that open as a node comes up are no news, and thousands of nodes may.
		e.tell(Normal, "GateOpened", "gate %s is open", g.policy.Name)
	}
}
