package plugin

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

func withAcceptanceGate(f fixture) {
	f.summary.Acceptance = &nodeapi.Acceptance{}
	f.summary.Gates = append(f.summary.Gates, nodeapi.Gate{Name: nodeapi.AcceptanceName, State: nodeapi.Open, Probes: []string{nodeapi.AcceptanceName}})
}

// The tests wait for the network gate, which waits for the CNI, which would wait for the tests.
func TestDoctorFindsACNIThatDoesNotTolerateTheAcceptanceGate(t *testing.T) {
	const tolerations = "tolerations: [{key: readiness.k8s.io/nodefit-network, operator: Exists}, {key: nodefit.io/network, operator: Exists}]"
	add(t, healthy("tested").with(withAcceptanceGate))
	apply(t, daemonSet("flannel", "annotations: {nodefit.io/needed-by: cni}", "flannel", tolerations)+
		deployment("operator", "", "cilium-operator", tolerations)+
		daemonSet("logs", "", "fluent-bit", ""),
		"daemonset/flannel", "deployment/operator", "daemonset/logs")
	output := viewer.fails(t, "doctor")
	assert.Contains(t, output, "DaemonSet default/flannel, which does not tolerate readiness.k8s.io/nodefit-acceptance.")
	assert.Contains(t, output, "Deployment default/operator, which does not tolerate readiness.k8s.io/nodefit-acceptance.")
	assert.NotContains(t, output, "default/logs")
}

func TestDoctorDoesNotTakeTestsThatAreDueForABlindProbe(t *testing.T) {
	unknown := func(reason string) func(fixture) {
		return func(f fixture) {
			f.summary.Probes = append(f.summary.Probes, nodeapi.Probe{
				Name: nodeapi.AcceptanceName, Status: nodeapi.Unknown, Findings: []nodeapi.Finding{{Reason: reason, Severity: "info"}},
			})
		}
	}
	add(t, healthy("waits").with(withAcceptanceGate).with(unknown(nodeapi.TestsDue)))
	assert.NotContains(t, viewer.succeeds(t, "doctor"), "Probe acceptance is unknown")
	add(t, healthy("blind").with(withAcceptanceGate).with(unknown("CheckFailed")))
	assert.Contains(t, viewer.succeeds(t, "doctor"), "Probe acceptance is unknown")
}
