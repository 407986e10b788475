package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
)

// An AgentReason is the kind of an AgentProblem. The values are public: the plugin prints them.
type AgentReason string

const (
	StateUnreadable AgentReason = "StateUnreadable"
	StateStale      AgentReason = "StateStale"
	StateMissing    AgentReason = "StateMissing"
	NodeUnreachable AgentReason = "NodeUnreachable"
	AgentNotReady   AgentReason = "AgentNotReady"
	NoAgent         AgentReason = "NoAgent"
	AgentMissing    AgentReason = "AgentMissing"
	NotSinceReboot  AgentReason = "NotSinceReboot"
	AgentSilent     AgentReason = "AgentSilent"
	HeartbeatAhead  AgentReason = "HeartbeatAhead"
)

// IsAboutAnnotation reports whether it is the annotation that is at fault, while the agent may be alive.
func (r AgentReason) IsAboutAnnotation() bool {
	return r == StateUnreadable || r == StateStale || r == StateMissing
}

// An AgentProblem is a reason not to trust what a Node says of its health.
type AgentProblem struct {
	Reason  AgentReason `json:"reason"`
	Message string      `json:"message"`
	// Stale says what contradicts the annotation, if anything does, and why that may be.
	// It is also the Message, unless the agent has another problem.
	Stale string `json:"stale,omitempty"`
	// Pod is the agent's pod, for AgentNotReady.
	Pod types.NamespacedName `json:"-"`
	// LastHeartbeat is set for HeartbeatAhead, and for AgentSilent if there has ever been one.
	LastHeartbeat time.Time `json:"-"`
}

// Problem returns nil for a node that a live agent watches.
func (a *Agents) Problem(n Node, now time.Time) *AgentProblem {
	annotation := n.AnnotationProblem(now)
	if n.Unreadable != nil {
		return annotation
	}
	agent := a.livenessProblem(n, now)
	if agent != nil && annotation != nil {
		agent.Stale = annotation.Stale
	}
	return cmp.Or(agent, annotation)
}

// AnnotationProblem is like Problem, but does not ask whether the agent is alive.
func (n Node) AnnotationProblem(now time.Time) *AgentProblem {
	switch {
	case n.Unreadable != nil:
		return &AgentProblem{Reason: StateUnreadable, Message: nodeapi.Clean(n.Unreadable.Error())}
	case !n.Reported():
		return &AgentProblem{Reason: NoAgent, Message: "no agent has reported on this node"}
	case n.Summary == nil:
		return &AgentProblem{Reason: StateMissing, Message: "the state annotation is missing; " + n.whyNotWritten()}
	}
	entry := n.contradiction(now)
	if entry == "" {
		return nil
	}
	stale := nodeapi.Clean(fmt.Sprintf("the state annotation is stale, and does not agree with %s; %s", entry, n.whyNotWritten()))
	return &AgentProblem{Reason: StateStale, Message: stale, Stale: stale}
}

// livenessProblem says why the agent is taken for dead. It returns nil if nothing shows that.
func (a *Agents) livenessProblem(n Node, now time.Time) *AgentProblem {
	if n.Reported() && n.Condition(corev1.NodeReady).Status == corev1.ConditionUnknown {
		return &AgentProblem{Reason: NodeUnreachable, Message: "the kubelet has stopped reporting"}
	}
	return cmp.Or(a.PodProblem(n), reportProblem(n, now), silenceProblem(n))
}

// PodProblem says why the node has no ready agent's pod. It returns nil if it has one, or needs none.
func (a *Agents) PodProblem(n Node) *AgentProblem {
	switch pods := a.byNode[n.Name]; {
	case len(pods) > 0 && !slices.ContainsFunc(pods, func(p agentPod) bool { return p.ready }):
		pod := types.NamespacedName{Namespace: pods[0].namespace, Name: pods[0].name}
		return &AgentProblem{Reason: AgentNotReady, Message: fmt.Sprintf("pod %s is not ready", pod), Pod: pod}
	case len(pods) == 0 && n.Summary != nil && n.Summary.InPod && !a.Forbidden:
		return &AgentProblem{Reason: AgentMissing, Message: "the agent's pod is gone"}
	}
	return nil
}

// reportProblem says why the agent's last report is too old to go by.
func reportProblem(n Node, now time.Time) *AgentProblem {
	switch bootID, last := n.Status.NodeInfo.BootID, n.LastHeartbeat(); {
	case n.Summary == nil:
		return nil
	case bootID != "" && bootID != n.Summary.BootID:
		return &AgentProblem{Reason: NotSinceReboot, Message: "the agent has not reported since the node rebooted"}
	case last.IsZero(), now.Sub(last) > n.MaxHeartbeatAge():
		return &AgentProblem{Reason: AgentSilent, Message: DescribeSilence(last), LastHeartbeat: last}
	case last.Sub(now) > n.MaxHeartbeatAge():
		message := "the heartbeat is dated " + last.Format(time.RFC3339) + ", so it proves nothing"
		return &AgentProblem{Reason: HeartbeatAhead, Message: message, LastHeartbeat: last}
	}
	return nil
}

// silenceProblem passes on what the controller has found, for a caller that cannot see it itself.
func silenceProblem(n Node) *AgentProblem {
	if c, found := n.SilentCondition(); found {
		return &AgentProblem{Reason: AgentSilent, Message: nodeapi.Clean(c.Message), LastHeartbeat: n.LastHeartbeat()}
	}
	return nil
}
