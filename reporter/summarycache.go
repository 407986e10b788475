package reporter

import (
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A summaryCache saves parsing the state annotation, which is the slowest part of a diff. The
// Node nearly always has the text that it had before, or the one that was last made for it.
type summaryCache struct{ onNode, proposed summaryText }

type summaryText struct {
	text    string
	summary *nodeapi.Summary
}

// of returns a Node's state annotation, which must not be modified. It is nil if that is missing or unreadable.
func (c *summaryCache) of(node *corev1.Node) *nodeapi.Summary {
	switch text := node.Annotations[nodeapi.StateAnnotation]; text {
	case c.onNode.text:
	case c.proposed.text:
		c.onNode = c.proposed
	default:
		summary, _ := nodeapi.ReadSummary(node.Annotations)
		c.onNode = summaryText{text, summary}
	}
	return c.onNode.summary
}
