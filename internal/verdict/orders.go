package verdict

import (
	"fmt"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// takeOrders acts on the annotations that act once. first says that the Node is new to this process.
func (e *Engine) takeOrders(now Moment, first bool) {
	if changed(&e.state.Recheck, e.node.Annotations[nodeapi.RecheckAnnotation]) {
		e.armAll(now, now.Uptime)
		for _, p := range e.state.Probes {
			p.startOver(now.Uptime)
		}
		e.tell(Normal, "Recheck", "every gate is pending until its probes pass again")
	}
	for _, pp := range e.policy.Probes {
		if p := e.state.Probes[pp.Name]; changed(&p.Ack, e.node.Annotations[nodeapi.AckPrefix+pp.Name]) {
			// An order left while the agent was away was not about what it has found since.
			p.acknowledge(now.Uptime, func(l *latch) bool { return first && !l.EventSent })
			e.tell(Normal, "Acknowledged", "%s: cleared what was latched or held, and accepted the present inventory", pp.Name)
		}
	}
}

// changed remembers an annotation's value and reports whether it is a new
// order. The first value ever seen is not: it may be older than the fault.
func changed(seen **string, value string) bool {
	isNew := *seen != nil && **seen != value && value != ""
	*seen = &value
	return isNew
}

// followSilence starts or ends a probe's silence.
func (e *Engine) followSilence(now Moment, p *probe) {
	silence := e.silence(now, p)
	if p.Silence != nil && silence == nil {
		// What was true before the silence is no measure of now.
		p.Damper, p.Findings = damper{}, nil
		p.startOver(now.Uptime)
	}
	p.Silence = silence
}

// silence returns the one in force. Until a Node is seen, the one last known stands.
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

// checkAnnotations tells the operator, once, of an order that can have no effect.
func (e *Engine) checkAnnotations() {
	var misread map[string]string
	for key, value := range e.node.Annotations {
		if problem := e.problemWith(key, value); problem != "" {
			if told, ok := e.misread[key]; !ok || told != value {
				e.tell(Warning, "AnnotationIgnored", "%s: %s", key, problem)
			}
			put(&misread, key, value)
		}
	}
	e.misread = misread
}

func (e *Engine) problemWith(key, value string) string {
	if key == nodeapi.ModeAnnotation && value != string(nodeapi.Observe) {
		return fmt.Sprintf("%.40q is not %q, the only mode that an annotation can set", value, nodeapi.Observe)
	}
	probe, silences := strings.CutPrefix(key, nodeapi.SilencePrefix)
	probe, acknowledges := strings.CutPrefix(probe, nodeapi.AckPrefix)
	if (silences || acknowledges) && e.state.Probes[probe] == nil {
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
	if e.node.Annotations[nodeapi.ModeAnnotation] == string(nodeapi.Observe) {
		return nodeapi.Observe
	}
	return e.policy.Mode
}
