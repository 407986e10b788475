package plugin

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const hostileSerial = "\x1b[2J<script>[x](http://a.example)|`"

func TestATicketForADeadNodeWhoseFirmwareIsHostile(t *testing.T) {
	t.Parallel()
	const node = "repair-1"
	agent := startAgent(t, lab.Node(node, map[string]string{"test": "repair", "pool": "db"}), server(64), quickConfig)
	agent.Kill()
	require.NoError(t, agent.Host.WriteAll(map[string]string{
		"sys/class/dmi/id/product_serial": "MACHINE-1\n",
		"sys/firmware/dmi/tables/DMI":     hosts.DIMM(1, "DIMM_A1", "Bank 0", hostileSerial) + hosts.DIMM(2, "DIMM_A2", "Bank 0", "GOOD-2"),
	}))
	require.NoError(t, agent.Reboot(t.Context()))
	require.NoError(t, agent.Host.Log(0, "EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x1 offset:0x0 grain:32)"))
	// The log, the facts probe and the memory probe's check each report by themselves, in any order.
	awaitNode(t, node, func(n *corev1.Node) bool {
		state := n.Annotations[nodeapi.StateAnnotation]
		return strings.Contains(n.Annotations[nodeapi.HistoryAnnotation], "Uncorrected") && strings.Contains(state, "MACHINE-1") && strings.Contains(state, "GOOD-2")
	})
	agent.Kill()
	require.NoError(t, cluster.KubeletReports(t.Context(), node, "", corev1.ConditionUnknown, ""))

	markdown := viewer.succeeds(t, "ticket", node)
	for _, text := range []string{"the kubelet has stopped reporting", "**Serial number:** MACHINE-1", "**Location:** DIMM_A1", "**Action:** reboot", "&lt;script&gt;"} {
		assert.Contains(t, markdown, text)
	}
	assert.NotContains(t, markdown, "](http")

	var ticket struct {
		Machine nodeapi.Part
		Faults  []struct{ Part nodeapi.Part }
	}
	require.NoError(t, json.Unmarshal([]byte(viewer.succeeds(t, "ticket", node, "-o", "json")), &ticket))
	assert.Equal(t, "MACHINE-1", ticket.Machine.Serial)
	assert.Equal(t, nodeapi.Clean(hostileSerial), ticket.Faults[0].Part.Serial)

	history, parts := viewer.succeeds(t, "history", node), viewer.succeeds(t, "inventory", node)
	assert.Regexp(t, `fail +memory: UncorrectedMemoryError DIMM_A1(?s:.*)It may end early`, history)
	assert.NotContains(t, markdown+history+parts, "\x1b")
	assert.Regexp(t, `^NODE.*\nrepair-1 +MACHINE-1 +dimm +DIMM_A2 .* GOOD-2 +-\n$`, viewer.succeeds(t, "inventory", "-l", "test=repair", "--serial", "good-2"))
	assert.Contains(t, viewer.fails(t, "inventory", "-l", "test=repair", "--firmware", "no such"), "no part matches")
	assert.Regexp(t, `(?s)1 of 1 node had a fault.*UncorrectedMemoryError +1 +1 +0.*\ndb +1 +1 +1 `, viewer.succeeds(t, "report", "-l", "test=repair", "--since", "1d"))
	assert.Contains(t, viewer.fails(t, "report", "--since", "7"), "such as 12h or 7d")
	assert.Contains(t, operator.fails(t, "identify", node, "--timeout", "1s"), "has not answered")
}

func TestIdentifyWithAndWithoutABMC(t *testing.T) {
	t.Parallel()
	const node = "repair-2"
	agent := startAgent(t, lab.Node(node, map[string]string{"test": "identify"}), server(64), quickConfig)
	assert.Contains(t, operator.fails(t, "identify", node), "the agent sees no /dev/ipmi0")
	assert.NotContains(t, getNode(t, node).Annotations, nodeapi.IdentifyAnnotation, "an order that failed is taken back")

	require.NoError(t, agent.Host.Write("answers/bmc-identify.json", "{}"))
	assert.Contains(t, operator.succeeds(t, "identify", node, "--for", "1h"), "is lit until")
	require.NoError(t, agent.Restart(t.Context()))
	assert.Contains(t, operator.succeeds(t, "identify", node, "--off"), "is out")
	assert.Regexp(t, `(?s)LED was lit by otto.*LED was put out`, viewer.succeeds(t, "history", node))
	report, _ := document[requestReport](t, operator, 0, "", "identify", node)
	assert.Equal(t, map[string]string{node: "confirmed"}, report.results())
	assert.Contains(t, operator.fails(t, "identify", node, "--for", "25h"), "from 1s to 24h")
}

func TestANodeOfAnOlderAgentHasNoHistory(t *testing.T) {
	t.Parallel()
	add(t, closed("repair-3", nodeapi.Enforce, ""))
	assert.Contains(t, viewer.fails(t, "history", "repair-3"), "has no history")
	assert.Contains(t, viewer.succeeds(t, "inventory", "repair-3"), "No agent has listed the parts of 1 node")
	assert.Regexp(t, `(?s)## Fault 1.*the Node has no history`, viewer.succeeds(t, "ticket", "repair-3"))
}

func TestATicketAsksOnlyForStepsThatAreLeftAndPossible(t *testing.T) {
	t.Parallel()
	const takeOut, led = "Take the node out of service", "Light its chassis LED"
	withBMC := func(name string, status nodeapi.Status) fixture {
		return closed(name, nodeapi.Enforce, "").with(func(f fixture) {
			f.summary.Probes = append(f.summary.Probes, nodeapi.Probe{Name: "bmc", Status: status})
		})
	}
	add(t, withBMC("steps-metal", nodeapi.OK), withBMC("steps-virtual", nodeapi.Absent))
	assert.Regexp(t, takeOut+".*\n- "+led, viewer.succeeds(t, "ticket", "steps-metal"))
	assert.NotContains(t, viewer.succeeds(t, "ticket", "steps-virtual"), led)

	operator.succeeds(t, "maintain", "steps-metal", "--reason=new *DIMM*")
	ticket := viewer.succeeds(t, "ticket", "steps-metal")
	assert.Contains(t, ticket, `already drained, for "new \*DIMM\*".`)
	assert.NotContains(t, ticket, takeOut)
	_, err := cluster.Kubectl(t.Context(), "uncordon", "steps-metal")
	require.NoError(t, err)
	assert.Contains(t, viewer.succeeds(t, "ticket", "steps-metal"), takeOut)

	for name, test := range map[string]struct {
		record fleet.Maintenance
		want   string
	}{
		"steps-cordoned": {fleet.Maintenance{Phase: fleet.Released}, "pods may still run on it. Drain it"},
		"steps-draining": {fleet.Maintenance{Phase: fleet.Draining}, "has not finished"},
		"steps-repair":   {fleet.Maintenance{Phase: fleet.Drained, Owner: fleet.Owner{Kind: fleet.ByRepair}}, "Wait until it has finished"},
		"steps-given-up": {fleet.Maintenance{Phase: fleet.Drained, Owner: fleet.Owner{Kind: fleet.ByRepair}, Reason: "repair of gpu", Failure: "it came back"}, "Take it over: `kubectl nodefit maintain steps-given-up --reason repair`"},
		"steps-wave":     {fleet.Maintenance{Phase: fleet.Drained, Owner: fleet.Owner{Kind: fleet.ByWave}}, "may put it back in service"},
	} {
		add(t, closed(name, nodeapi.Enforce, "").with(func(f fixture) {
			f.Spec.Unschedulable = true
			test.record.Record(f.Node)
		}))
		assert.Contains(t, viewer.succeeds(t, "ticket", name), test.want)
	}
	operator.succeeds(t, "maintain", "steps-given-up", "--reason", "repair")
}
