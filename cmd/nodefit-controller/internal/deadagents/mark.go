package deadagents

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

var errCacheBehind = errors.New("the Node has changed since it was cached")

// mark turns a node's healthy conditions Unknown. It adds none, so it cannot undo a cleanup.
func mark(ctx context.Context, live *cluster.Client, cached fleet.Node, why string) error {
	message := "the agent has stopped reporting: " + why
	var healthy []corev1.NodeConditionType
	var cacheBehind bool
	err := live.EditNodeStatus(ctx, cached.Name, func(node *corev1.Node) {
		n := fleet.Read(node)
		if cacheBehind = n.UID != cached.UID || !n.LastHeartbeat().Equal(cached.LastHeartbeat()); cacheBehind {
			return
		}
		healthy = n.HealthyConditions()
		for i := range node.Status.Conditions {
			// lastHeartbeatTime stays, since it is the record of when the agent was last alive.
			if c := &node.Status.Conditions[i]; slices.Contains(healthy, c.Type) {
				c.Status, c.Reason, c.Message, c.LastTransitionTime = corev1.ConditionUnknown, string(fleet.AgentSilent), message, metav1.Now()
			}
		}
	})
	switch {
	case err != nil:
		return err
	case cacheBehind:
		return errCacheBehind
	case len(healthy) > 0:
		events.Warning(ctx, live, cached.Name, string(fleet.AgentSilent), message)
	}
	return nil
}
