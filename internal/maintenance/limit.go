package maintenance

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/window"
)

// A Limit says that at most Max of the nodes that match Selector may be out of service, whichever run has them.
type Limit struct {
	// Name is the flag or the key that sets it, with its value.
	Name     string
	Selector labels.Selector
	Max      int
}

// A Census has the labels of each node that is out of service for maintenance, by the node's name.
type Census map[string]labels.Set

// ListOut counts the nodes that some run has cordoned. It changes nothing.
func ListOut(ctx context.Context, c *cluster.Client) (Census, error) {
	census := Census{}
	_, err := cluster.Each(ctx, c.CoreV1().Nodes().List, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"}, census.Add)
	return census, err
}

// Add counts a node if it is out of service for maintenance.
func (c Census) Add(node *corev1.Node) {
	if m, _ := fleet.MaintenanceOf(node); m.IsOut() && node.Spec.Unschedulable {
		c[node.Name] = node.Labels
	}
}

// Blocks returns nil if every limit has a place for a node. Otherwise it names the first that is full.
func (c Census) Blocks(node string, limits []Limit) *Wait {
	for _, limit := range limits {
		var others []string
		for name, nodeLabels := range c {
			if name != node && limit.Selector.Matches(nodeLabels) {
				others = append(others, name)
			}
		}
		if len(others) >= limit.Max {
			slices.Sort(others)
			return &Wait{For: ForTurn, Limit: limit.Name, Names: others}
		}
	}
	return nil
}

// WaitForWindow returns nil while a node may be started.
func WaitForWindow(windows window.Set, now time.Time) *Wait {
	if windows.IsOpen(now) {
		return nil
	}
	return &Wait{For: ForWindow, Until: windows.NextOpen(now).UTC()}
}

// Names are in order.
func (c Census) Names() []string { return slices.Sorted(maps.Keys(c)) }
