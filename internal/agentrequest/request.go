// Package agentrequest asks a node's agent to acknowledge or silence a probe, or
// to light the chassis LED. A request is an annotation on the Node. The agent confirms it by repeating it
// in its own report.
package agentrequest

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Request is something to ask of the agent, about any one probe.
type Request struct {
	// prefix and the probe's name make the annotation's key.
	prefix string
	// value is "" to remove the annotation.
	value     string
	confirmed func(nodeapi.Probe) bool
}

// Ack asks the agent to clear what a probe has latched or holds as flapping.
// The id must be new: see cluster.Client.RequestID.
func Ack(id string) Request {
	return Request{prefix: nodeapi.AckPrefix, value: id, confirmed: func(p nodeapi.Probe) bool { return p.Ack == id }}
}

// Silence asks the agent to stop a probe until some time, which is rounded down to a second.
func Silence(until time.Time, reason string) Request {
	until = until.Truncate(time.Second) // as the agent will read it
	return Request{
		prefix: nodeapi.SilencePrefix, value: nodeapi.Clean(nodeapi.Silence{Until: until, Reason: reason}.String()),
		confirmed: func(p nodeapi.Probe) bool { return p.Silence != nil && p.Silence.Until.Equal(until) },
	}
}

// LiftSilence asks the agent to end a silence early.
func LiftSilence() Request {
	return Request{prefix: nodeapi.SilencePrefix, confirmed: func(p nodeapi.Probe) bool { return p.Silence == nil }}
}

// ConfirmedBy reports whether the agent's report of the probe shows that it has acted on the request.
func (r Request) ConfirmedBy(p nodeapi.Probe) bool { return r.confirmed(p) }

func (r Request) apply(node *corev1.Node, probe string) { setAnnotation(node, r.prefix+probe, r.value) }

// setAnnotation removes the annotation if value is empty.
func setAnnotation(node *corev1.Node, key, value string) {
	if value == "" {
		delete(node.Annotations, key)
	} else {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
}
