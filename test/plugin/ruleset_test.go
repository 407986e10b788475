package plugin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// previewing is a node on ruleset 1, on which ruleset 2 would change nothing.
func previewing(name string) fixture {
	f := healthy(name)
	f.summary.Agent, f.summary.Ruleset, f.summary.NewerRuleset = "v1.1.0", 1, &nodeapi.RulesetPreview{Ruleset: 2}
	return f
}

func onRuleset2(name string) fixture {
	return previewing(name).with(func(f fixture) { f.summary.Ruleset, f.summary.NewerRuleset = 2, nil })
}

// degraded has a probe in no gate, with which ruleset 2 would close the hardware gate.
func degraded(name string, mode nodeapi.Mode) fixture {
	f := previewing(name)
	f.summary.Mode, f.summary.NewerRuleset.WouldClose = mode, []nodeapi.GatePreview{{Gate: "hardware", Causes: []string{"disk"}}}
	f.summary.Probes = append(f.summary.Probes, nodeapi.Probe{Name: "disk", Condition: "nodefit.io/DiskReady"})
	return f.withProbe("disk", nodeapi.Warn, nodeapi.Finding{
		Reason: "DriveFailing", Severity: "warn", Subject: "sda", Message: "unreadable sectors", Remedy: "Replace the drive.",
		Part: nodeapi.Part{Kind: "drive", Location: "Bay 3", Serial: "S64F"}, Action: "replace", Escalated: nodeapi.Repeated,
		NewerRuleset: nodeapi.RulesetSeverity{Ruleset: 2, Severity: "fail"},
	})
}

// okForNow is ok in every way, but ruleset 2 would warn in a gate that has failOn: warn.
func okForNow(name string) fixture {
	f := previewing(name)
	f.summary.NewerRuleset.WouldClose = []nodeapi.GatePreview{{Gate: "network", Causes: []string{"cni"}}}
	return f.withProbe("cni", nodeapi.OK, nodeapi.Finding{
		Reason: "FewAddresses", Severity: "info", Message: "3 addresses are free", NewerRuleset: nodeapi.RulesetSeverity{Ruleset: 2, Severity: "warn"},
	})
}

func TestAMixedFleetShowsWhatTheNewerRulesetWouldCloseAndStillPasses(t *testing.T) {
	add(t, degraded("enforcing", nodeapi.Enforce), degraded("observing", nodeapi.Observe), okForNow("ok-for-now"), healthy("first-release"), onRuleset2("adopted"),
		previewing("customised").with(func(f fixture) {
			f.summary.Displaced = []string{"cpu"}
			f.summary.Probes = append(f.summary.Probes, nodeapi.Probe{Name: "nic", Status: nodeapi.OK, MissingFrom: "network"})
		}))

	golden(t, "ruleset-status", viewer.succeeds(t, "status"))
	golden(t, "ruleset-doctor", viewer.succeeds(t, "doctor"))
	golden(t, "ruleset-explain", viewer.succeeds(t, "explain", "enforcing"))
	assert.Contains(t, viewer.succeeds(t, "explain", "observing"), "would close gate hardware; no taint would follow in observe mode")
	assert.Regexp(t, `(?s)FewAddresses \(info\).*would close gate network.*FewAddresses: 3 addresses`, viewer.succeeds(t, "explain", "ok-for-now"))
	assert.Regexp(t, `ruleset 2 would close no gate here now\nDisplaced: +the built-in probe cpu`, viewer.succeeds(t, "explain", "customised"))
	assert.Regexp(t, `Ruleset: +2\n`, viewer.succeeds(t, "explain", "adopted"))

	const rulesets = `{"inForce": {"1": 5, "2": 1}, "firstReleaseAgents": 1, "newer": [{"ruleset": 2, "previewed": 4, "wouldClose": [
		{"node": "enforcing", "mode": "enforce", "gates": [{"gate": "hardware", "causes": ["disk"]}]},
		{"node": "observing", "mode": "observe", "gates": [{"gate": "hardware", "causes": ["disk"]}]},
		{"node": "ok-for-now", "mode": "enforce", "gates": [{"gate": "network", "causes": ["cni"]}]}]}]}`
	assert.JSONEq(t, rulesets, jsonField(t, viewer.succeeds(t, "status", "-o", "json"), "rulesets"))
	assert.JSONEq(t, rulesets, jsonField(t, viewer.succeeds(t, "doctor", "-o", "json"), "rulesets"))

	const preview = `{"ruleset": 2, "wouldClose": [{"gate": "network", "causes": ["cni"]}]}`
	assert.JSONEq(t, `[{"name": "ok-for-now", "state": "ok", "mode": "enforce", "agent": "v1.1.0", "ruleset": 1, "newerRuleset": `+preview+`}]`,
		jsonField(t, viewer.succeeds(t, "status", "-l", "kubernetes.io/hostname=ok-for-now", "-o", "json"), "nodes"))
	assert.JSONEq(t, preview, jsonField(t, viewer.succeeds(t, "explain", "ok-for-now", "-o", "json"), "newerRuleset"))
	assert.Regexp(t, `(?s)"location": "Bay 3".*"action": "replace"`, jsonField(t, viewer.succeeds(t, "explain", "enforcing", "-o", "json"), "problems"))
}

func TestDoctorCallsARulesetSafeOnlyIfEveryNodeHasPreviewedIt(t *testing.T) {
	const safe = "safe to set"
	add(t, previewing("quiet"))
	assert.Regexp(t, `ok +The ruleset needs no attention\n +Ruleset 1 is in force on 1 node.\n.*`+safe+`. To adopt it, set "ruleset: 2"`, viewer.succeeds(t, "doctor"))
	assert.NotContains(t, viewer.succeeds(t, "doctor", "-l", "kubernetes.io/hostname=quiet"), safe, "the config is for the other nodes too")

	add(t, healthy("first-release"))
	assert.Contains(t, viewer.succeeds(t, "doctor"), "as far as is known: 1 node cannot preview it. To adopt it, first upgrade every agent")
	require.NoError(t, cluster.Client.CoreV1().Nodes().Delete(t.Context(), "first-release", metav1.DeleteOptions{}))

	add(t, degraded("silent", nodeapi.Enforce).lastHeartbeat(time.Hour))
	assert.Contains(t, viewer.fails(t, "doctor"), "would close no gate now, as far as is known: 1 node cannot preview it")
	assert.NotContains(t, viewer.succeeds(t, "status"), "would close", "a dead agent's preview is not trusted")
	assert.NotContains(t, viewer.succeeds(t, "explain", "silent"), "would close")
}

func TestWatchPrintsAChangeOfThePreviewOnANodeThatIsOK(t *testing.T) {
	t.Parallel()
	const node = "previewed"
	add(t, previewing(node))
	watch := viewer.start(t, "status", "--watch", "-l", "kubernetes.io/hostname="+node)
	watch.prints(t, "1 node: 1 ok")

	require.NoError(t, cluster.Annotate(t.Context(), node, nodeapi.StateAnnotation, okForNow(node).annotation(t)))
	watch.prints(t, `previewed +ok .*ruleset 2 would close network\n`)
	require.NoError(t, cluster.Annotate(t.Context(), node, nodeapi.StateAnnotation, previewing(node).annotation(t)))
	watch.prints(t, `previewed +ok +- +- +-\n`)
}
