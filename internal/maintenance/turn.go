package maintenance

import (
	"context"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Runs share the limits without a lock. A run first claims a turn, by a label on its
// node. Then it counts the other claims, and after them the nodes that are out. Of two
// runs that claim at once, at least one therefore sees the other, and gives way.
//
// The write that cordons the node checks that the claim is still there. So anyone may remove
// a claim that a dead run has left, and a wrong clock can only make a run try again.

// claimLifetime is far longer than a live run keeps a claim.
const claimLifetime = 20 * time.Second

// TakeTurn cordons a planned node if the limits have a place for it, and takes its
// baseline, with the changes to expect. Otherwise it returns what the node waits for.
func (w *Worker) TakeTurn(ctx context.Context, limits []Limit, expect []string) (*Wait, error) {
	claim := strconv.FormatInt(time.Now().UnixMicro(), 10)
	var begun bool
	err := w.EditRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) error {
		if begun = !m.NeedsTurn(node.Spec.Unschedulable); !begun {
			metav1.SetMetaDataLabel(&node.ObjectMeta, nodeapi.TurnLabel, claim)
		}
		return nil
	})
	if err != nil || begun { // by an earlier call, whose answer was lost
		return nil, err
	}
	census, err := listClaimedAndOut(ctx, w.client)
	if err != nil {
		return nil, err
	}
	var wait *Wait
	var ours bool
	err = w.EditRecord(ctx, func(m *fleet.Maintenance, node *corev1.Node) error {
		if wait = census.Blocks(w.node, limits); wait == nil && node.Labels[nodeapi.TurnLabel] != claim {
			wait = &Wait{For: ForTurn}
		}
		delete(node.Labels, nodeapi.TurnLabel)
		if wait == nil {
			cordon(m, node, expect)
			ours = m.Cordoned
		}
		return nil
	})
	if err == nil && wait == nil {
		w.emitCordon(ours)
	}
	return wait, err
}

func listClaimedAndOut(ctx context.Context, c *cluster.Client) (Census, error) {
	claims := Census{}
	if _, err := c.EachNode(ctx, nodeapi.TurnLabel, func(node *corev1.Node) { claims[node.Name] = node.Labels }); err != nil {
		return nil, err
	}
	for name, nodeLabels := range claims {
		claim := nodeLabels[nodeapi.TurnLabel]
		if made, _ := strconv.ParseInt(claim, 10, 64); time.Since(time.UnixMicro(made)).Abs() < claimLifetime {
			continue
		}
		err := c.EditNode(ctx, name, func(node *corev1.Node) {
			if node.Labels[nodeapi.TurnLabel] == claim {
				delete(node.Labels, nodeapi.TurnLabel)
			}
		})
		if err != nil {
			return nil, err
		}
		// It still counts this time, since its run may have made a new claim.
	}
	census, err := ListOut(ctx, c)
	maps.Copy(census, claims)
	return census, err
}
