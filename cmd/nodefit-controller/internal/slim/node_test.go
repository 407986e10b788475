package slim

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

func TestANodeKeepsWhatDecisionsNeedAndNothingElse(t *testing.T) {
	state := nodeapi.Summary{
		Version: nodeapi.SummaryVersion, InPod: true, BootID: "first", Booted: time.Unix(1e9, 0).UTC(), Mode: nodeapi.Enforce,
		Heartbeat: 1800, JoinTaint: "example.com/joining", FailedPrefix: "failed.example.com/", Ruleset: 2,
		Gates: []nodeapi.Gate{{
			Name: "gpu", State: nodeapi.Closed, Since: 7, Causes: []string{"gpu"},
			Taint: &nodeapi.Taint{Key: "failed.example.com/gpu"}, Devices: &nodeapi.DeviceScope{Subjects: []string{"GPU 3"}},
		}},
		Probes: []nodeapi.Probe{{
			Name: "gpu", Status: nodeapi.Fail, Since: 5,
			Findings: []nodeapi.Finding{{Reason: "FellOffBus", Severity: "fail", Action: "reboot", Subject: "GPU 3"}},
		}},
	}
	encode := func() string {
		text, err := json.Marshal(state)
		require.NoError(t, err)
		return string(text)
	}
	want := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", UID: "1", ResourceVersion: "2", Labels: map[string]string{"pool": "gpu", "rack": "r1"},
			Annotations: map[string]string{nodeapi.StateAnnotation: encode(), nodeapi.MaintenanceAnnotation: "{}", nodeapi.RepairAnnotation: "{}"},
		},
		Spec: corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: "failed.example.com/gpu"}, {Key: "example.com/joining-clock"}}},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{BootID: "first"},
			Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady}, {Type: nodeapi.ReadyCondition}, {Type: "nodefit.io/MemoryReady", Status: corev1.ConditionUnknown, Reason: "AgentSilent"},
			},
		},
	}

	state.Gates = append(state.Gates, nodeapi.Gate{Name: "hardware", State: nodeapi.Open})
	state.Probes[0].Findings[0].Message = "Xid 79"
	state.Probes[0].Findings = append(state.Probes[0].Findings, nodeapi.Finding{Reason: "Hot", Severity: "warn"})
	state.Probes = append(state.Probes, nodeapi.Probe{Name: "memory", Status: nodeapi.OK})
	full := want.DeepCopy()
	full.Labels[corev1.LabelHostname] = "a"
	full.Annotations[nodeapi.StateAnnotation], full.Annotations[nodeapi.HistoryAnnotation] = encode(), "{}"
	full.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}
	full.Spec.Taints = append(full.Spec.Taints, corev1.Taint{Key: "nvidia.com/gpu"})
	full.Status.Images = []corev1.ContainerImage{{Names: []string{"pause"}}}
	full.Status.Conditions = append(full.Status.Conditions, corev1.NodeCondition{Type: "nodefit.io/ClockReady", Status: corev1.ConditionUnknown, Reason: "AgentSilent"})

	assert.Equal(t, want, Node(full, []string{"rack"}))
	assert.Equal(t, want, Node(want, []string{"rack"}), "a listed Node is shrunk twice")
}

func TestAnUnreadableStateStaysUnreadable(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{nodeapi.StateAnnotation: `{"version":99}`}}}
	assert.Error(t, fleet.Read(Node(node, nil)).Unreadable)
}
