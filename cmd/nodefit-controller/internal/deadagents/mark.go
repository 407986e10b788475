package deadagents

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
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
		slog.Warn(string(fleet.AgentSilent), "node", cached.Name, "why", why, "conditions", len(healthy))
		sendEvent(ctx, live, cached.Name, message)
	}
	return nil
}

// sendEvent tries once. The conditions and the log say the same.
func sendEvent(ctx context.Context, live *cluster.Client, node, message string) {
	now := metav1.Now()
	_, err := live.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: nodeapi.ControllerName + "-"},
		// Use the name as the UID, as the kubelet does: every version of kubectl describe looks for that.
		InvolvedObject:      corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: types.UID(node)},
		Type:                corev1.EventTypeWarning,
		Reason:              string(fleet.AgentSilent),
		Message:             message,
		Source:              corev1.EventSource{Component: nodeapi.ControllerName},
		ReportingController: nodeapi.ControllerName,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Count:               1,
	}, metav1.CreateOptions{})
	if err != nil {
		slog.Warn("cannot write an Event", "node", node, "reason", fleet.AgentSilent, "err", err)
	}
}
