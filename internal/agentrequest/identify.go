package agentrequest

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// An LEDRequest is the value of the identify annotation. The zero value asks to put the LED out.
type LEDRequest string

// LightLED asks for the LED to be lit until some time. The user may be empty.
func LightLED(until time.Time, user string) LEDRequest {
	return LEDRequest(nodeapi.Clean(until.UTC().Format(time.RFC3339Nano) + " " + user))
}

// Send puts the request on a Node. It does not wait for the agent.
func (r LEDRequest) Send(ctx context.Context, c *cluster.Client, node string) error {
	return c.EditNode(ctx, node, func(n *corev1.Node) { setAnnotation(n, nodeapi.IdentifyAnnotation, string(r)) })
}

// Await returns the agent's answer. After limit it returns cluster.ErrTimeout.
func (r LEDRequest) Await(ctx context.Context, c *cluster.Client, node string, limit time.Duration) (answer nodeapi.IdentifyAnswer, err error) {
	err = cluster.Poll(ctx, limit, func(ctx context.Context) (bool, error) {
		n, err := c.Node(ctx, node)
		if err != nil {
			return false, err
		}
		summary, _ := nodeapi.ReadSummary(n.Annotations) // the agent replaces one that cannot be read
		if summary == nil {
			return false, nil
		}
		answer = summary.Identify
		return answer.Request == string(r), nil
	})
	return answer, err
}
