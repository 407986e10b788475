package verdict

import (
	"fmt"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// applyRecheckAndAcks acts once on each new value of the recheck and ack annotations. first
// says that this process has not seen this Node before.
func (e *Engine) applyRecheckAndAcks(now Moment, first bool) {
	if isNewValue(&e.state.Recheck, e.node.Annotations[nodeapi.RecheckAnnotation]) {
		for _, g := range e.state.Gates {
			g.PendingBefore, g.UnknownBefore = 0, 0 // the operator asks for a whole new try
			g.makePending(now.Uptime, now.Uptime)
		}
		for _, p := range e.state.Probes {
			p.discardChecks(now.Uptime)
		}
		e.addEvent(Normal, "Recheck", "every gate is pending until its probes pass again")
		e.addNote(nodeapi.HistoryEntry{Kind: nodeapi.RecheckEntry, Message: nodeapi.Requester(*e.state.Recheck)})
	}
	for _, pp := range e.policy.Probes {
		if p := e.state.Probes[pp.Name]; isNewValue(&p.Ack, e.node.Annotations[nodeapi.AckPrefix+pp.Name]) {
			// An acknowledgement that was made while the agent was not running cannot be
			// about a latch that was never reported, so such a latch is kept.
			p.acknowledge(now.Uptime, func(l *latch) bool { return first && !l.EventSent })
			if e.isAcceptance(pp.Name) {
				e.waiveTests()
			}
			e.addEvent(Normal, "Acknowledged", "%s: cleared what was latched or held, and accepted the present inventory", pp.Name)
			e.addNote(nodeapi.HistoryEntry{Kind: nodeapi.AckEntry, Probe: pp.Name, Message: nodeapi.Requester(*p.Ack)})
			e.parts.fresh = false
		}
	}
}

// isNewValue stores an annotation's value in seen, and reports whether it is a new request.
// The first value ever seen is not one, because it may be older than the fault.
func isNewValue(seen **string, value string) bool {
	isNew := *seen != nil && **seen != value && value != ""
	*seen = &value
	return isNew
}

// updateSilence starts or ends a probe's silence.
func (e *Engine) updateSilence(now Moment, p *probe) {
	silence := e.silence(now, p)
	if p.Silence != nil && silence == nil {
		// The silence has ended. The verdict from before it is out of date, so measure again.
		p.Damper, p.Findings = damper{}, nil
		p.discardChecks(now.Uptime)
	}
	p.Silence = silence
}

// silence returns the silence in force, or nil. Until the Node has been seen, it uses the
// stored one.
func (e *Engine) silence(now Moment, p *probe) *nodeapi.Silence {
	value, ok := e.node.Annotations[nodeapi.SilencePrefix+p.policy.Name]
	if e.node.UID == "" && p.Silence != nil {
		value, ok = p.Silence.String(), true
	}
	if !ok {
		return nil
	}
	silence, err := nodeapi.ParseSilence(value)
	if err != nil || !now.Wall.Before(silence.Until) {
		return nil
	}
	return &silence
}

// warnOfIgnoredAnnotations adds one Event for each annotation of ours that can have no effect.
func (e *Engine) warnOfIgnoredAnnotations() {
	var ignoredAnnotations map[string]string
	for key, value := range e.node.Annotations {
		if problem := e.problemWith(key, value); problem != "" {
			if reported, ok := e.ignoredAnnotations[key]; !ok || reported != value {
				e.addEvent(Warning, "AnnotationIgnored", "%s: %s", key, problem)
			}
			put(&ignoredAnnotations, key, value)
		}
	}
	e.ignoredAnnotations = ignoredAnnotations
}

func (e *Engine) problemWith(key, value string) string {
	if key == nodeapi.ModeAnnotation && value != string(nodeapi.Observe) {
		return fmt.Sprintf("%.40q is not %q, the only mode that an annotation can set", value, nodeapi.Observe)
	}
	if key == nodeapi.IdentifyAnnotation {
		if _, err := nodeapi.ParseIdentify(value); err != nil {
			return err.Error()
		}
	}
	probe, silences := strings.CutPrefix(key, nodeapi.SilencePrefix)
	probe, acknowledges := strings.CutPrefix(probe, nodeapi.AckPrefix)
	if (silences || acknowledges) && e.state.Probes[probe] == nil && (silences || e.state.SwitchedOff[probe] == nil) {
		return "no probe of that name runs on this node"
	}
	if silences {
		if _, err := nodeapi.ParseSilence(value); err != nil {
			return err.Error()
		}
	}
	return ""
}

func (e *Engine) mode() nodeapi.Mode {
	if nodeapi.ObserveRequested(e.node.Annotations) {
		return nodeapi.Observe
	}
	return e.policy.Mode
}
