// Package events tells what the controller does to a node, in its log and in an Event.
package events

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Normal tells of something that needs no one's attention.
func Normal(ctx context.Context, live *cluster.Client, node, reason, message string) {
	slog.Info(reason, "node", node, "message", message)
	send(ctx, live, node, corev1.EventTypeNormal, reason, message)
}

// Warning tells of something that has gone wrong.
func Warning(ctx context.Context, live *cluster.Client, node, reason, message string) {
	slog.Warn(reason, "node", node, "message", message)
	send(ctx, live, node, corev1.EventTypeWarning, reason, message)
}

// send tries once, since the log says the same.
func send(ctx context.Context, live *cluster.Client, node, kind, reason, message string) {
	now := metav1.Now()
	_, err := live.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: nodeapi.ControllerName + "-"},
		// Use the name as the UID, as the kubelet does: every version of kubectl describe looks for that.
		InvolvedObject:      corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: types.UID(node)},
		Type:                kind,
		Reason:              reason,
		Message:             nodeapi.Clean(message),
		Source:              corev1.EventSource{Component: nodeapi.ControllerName},
		ReportingController: nodeapi.ControllerName,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Count:               1,
	}, metav1.CreateOptions{})
	if err != nil {
		slog.Warn("cannot write an Event", "node", node, "reason", reason, "err", err)
	}
}
