package retire

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/pool"
	"nodefit.io/nodefit/internal/words"
)

// controlPlaneKeys are the labels of a control-plane node, and the keys of its taint.
var controlPlaneKeys = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

// A Pool is what is left of a node's pool without it.
type Pool struct {
	// Name is "label=value". It is empty for the nodes that have no pool label.
	Name      string   `json:"name,omitempty"`
	Healthy   []string `json:"healthy"`
	Unhealthy []string `json:"unhealthy"`
}

func readPool(ctx context.Context, c *cluster.Client, node *corev1.Node, label string) (Pool, error) {
	// With a mistyped label, the whole cluster would pass for the node's pool.
	if _, ok := node.Labels[label]; label != "" && !ok {
		return Pool{}, fmt.Errorf("%s has no label %q; check --pool-label", node.Name, label)
	}
	found, left := pool.Find(node.Labels, label), Pool{Healthy: []string{}, Unhealthy: []string{}}
	if found.Label != "" {
		left.Name = found.String()
	}
	_, err := c.EachNode(ctx, found.Selector, func(other *corev1.Node) {
		switch n := fleet.Read(other); {
		case n.Name == node.Name:
		case !isControlPlane(node) && slices.ContainsFunc(controlPlaneKeys, n.HasTaint): // it would not take a worker's pods
		case isFit(n) && !n.Spec.Unschedulable && n.DeletionTimestamp == nil:
			left.Healthy = append(left.Healthy, n.Name)
		default:
			left.Unhealthy = append(left.Unhealthy, n.Name)
		}
	})
	return left, err
}

// isFit reports whether a node is Ready and has no closed gate. If its agent has died, its last word counts.
func isFit(n fleet.Node) bool {
	isClosed := func(g nodeapi.Gate) bool { return g.State == nodeapi.Closed }
	return n.KubeletReady() && !slices.ContainsFunc(n.Verdicts(n.AnnotationProblem(time.Now())).Gates, isClosed)
}

func isControlPlane(node *corev1.Node) bool {
	return slices.ContainsFunc(controlPlaneKeys, func(key string) bool {
		_, ok := node.Labels[key]
		return ok
	})
}

func (p Pool) title() string {
	if p.Name == "" {
		return "the nodes with no pool label"
	}
	return "the pool " + p.Name
}

func (p Pool) describe(wide bool) string {
	text := "no healthy node"
	if len(p.Healthy) > 0 {
		text = fmt.Sprintf("%s (%s)", words.Count(len(p.Healthy), "healthy node"), words.Names(p.Healthy, wide))
	}
	if len(p.Unhealthy) > 0 {
		text += fmt.Sprintf(", and %d cordoned, not Ready or with a closed gate (%s)", len(p.Unhealthy), words.Names(p.Unhealthy, wide))
	}
	return text
}
