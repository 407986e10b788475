package fleet

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestANodeIsWatchedOnlyWhileItsAgentIsAlive(t *testing.T) {
	pod := func(uid types.UID, ready corev1.ConditionStatus) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: corev1.PodSpec{NodeName: "a"},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}
	}
	heartbeat := func(age time.Duration) func(*Node, *Agents) {
		return func(n *Node, _ *Agents) { n.Status.Conditions[1].LastHeartbeatTime = metav1.NewTime(now.Add(-age)) }
	}
	for name, c := range map[string]struct {
		change func(*Node, *Agents)
		want   AgentReason
	}{
		"heartbeat just in time":  {heartbeat(35 * time.Minute), ""},
		"heartbeat overdue":       {heartbeat(35*time.Minute + time.Second), AgentSilent},
		"heartbeat in the future": {heartbeat(-time.Hour), HeartbeatAhead},
		"no heartbeat":            {func(n *Node, _ *Agents) { n.Status.Conditions = n.Status.Conditions[:1] }, AgentSilent},
		"no report":               {func(n *Node, _ *Agents) { n.Summary, n.Status.Conditions = nil, nil }, NoAgent},
		"report deleted":          {func(n *Node, _ *Agents) { n.Summary = nil }, StateMissing},
		"damaged report":          {func(n *Node, _ *Agents) { n.Summary, n.Unreadable = nil, errors.New("not JSON") }, StateUnreadable},
		"kubelet stopped":         {func(n *Node, _ *Agents) { n.Status.Conditions[0].Status = corev1.ConditionUnknown }, NodeUnreachable},
		"rebooted":                {func(n *Node, _ *Agents) { n.Status.NodeInfo.BootID = "second" }, NotSinceReboot},
		"pod gone":                {func(n *Node, _ *Agents) { n.Summary.InPod = true }, AgentMissing},
		"pods may not be listed":  {func(n *Node, a *Agents) { n.Summary.InPod, a.Forbidden = true, true }, ""},
		"pod not ready":           {func(_ *Node, a *Agents) { a.Add(pod("1", corev1.ConditionFalse)) }, AgentNotReady},
		"one of two pods is ready": {func(_ *Node, a *Agents) {
			a.Add(pod("1", corev1.ConditionFalse))
			a.Add(pod("2", corev1.ConditionTrue))
		}, ""},
		"pod is no longer ready": {func(_ *Node, a *Agents) {
			a.Add(pod("1", corev1.ConditionTrue))
			a.Add(pod("1", corev1.ConditionFalse))
		}, AgentNotReady},
	} {
		t.Run(name, func(t *testing.T) {
			n, agents := healthyNode("a"), &Agents{}
			c.change(&n, agents)
			var got AgentReason
			if problem := agents.Problem(n, now); problem != nil {
				got = problem.Reason
			}
			assert.Equal(t, c.want, got)
		})
	}
}
