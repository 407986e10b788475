package baseline

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/labels"
	"nodefit.io/nodefit/internal/nodeapi"
)

func server(change func(*nodeapi.Summary)) fleet.Node {
	dimm := func(slot string) nodeapi.ListedPart {
		return nodeapi.ListedPart{Part: nodeapi.Part{Kind: "dimm", Location: slot, Serial: "old " + slot}}
	}
	s := &nodeapi.Summary{
		Parts: nodeapi.PartList{dimm("A1"), dimm("A2")},
		Probes: []nodeapi.Probe{
			{Name: "facts", Status: nodeapi.OK, Features: map[string]string{
				"memory.gib": "128", "network.gbps": "100", "cpu.turbo": "true", "cpu.governor": "performance", "platform.bios": "2.4", "kernel.version": "6012",
			}},
			{Name: "nvme", Status: nodeapi.Warn, Findings: []nodeapi.Finding{{Reason: "Worn", Severity: "warn", Subject: "nvme0"}}},
		},
	}
	change(s)
	return fleet.Node{Node: &corev1.Node{}, Summary: s}
}

func feature(key, value string) func(*nodeapi.Summary) {
	return func(s *nodeapi.Summary) { s.Probes[0].Features[key] = value }
}

func finding(reason, severity string) func(*nodeapi.Summary) {
	return func(s *nodeapi.Summary) {
		s.Probes[1].Findings = append(s.Probes[1].Findings, nodeapi.Finding{Reason: reason, Severity: severity, Subject: "nvme1"})
	}
}

func TestOnlyAChangeForTheWorseCounts(t *testing.T) {
	before := Take(server(func(*nodeapi.Summary) {}))
	for name, c := range map[string]struct {
		change func(*nodeapi.Summary)
		want   string
	}{
		"new firmware":          {feature("platform.bios", "2.5"), ""},
		"an older kernel":       {feature("kernel.version", "6001"), ""},
		"more memory":           {feature("memory.gib", "1024"), ""},
		"less memory":           {feature("memory.gib", "96"), "memory.gib"},
		"a slower link":         {feature("network.gbps", "25"), "network.gbps"},
		"a slower governor":     {feature("cpu.governor", "powersave"), "cpu.governor"},
		"no turbo":              {func(s *nodeapi.Summary) { delete(s.Probes[0].Features, "cpu.turbo") }, "cpu.turbo"},
		"a replaced part":       {func(s *nodeapi.Summary) { s.Parts[1].Serial, s.Parts[1].Location = "new", "B1" }, ""},
		"a missing part":        {func(s *nodeapi.Summary) { s.Parts[1].Missing = true }, "dimm"},
		"a renamed device":      {func(s *nodeapi.Summary) { s.Probes[1].Findings[0].Subject = "nvme3" }, ""},
		"the warning spreads":   {finding("Worn", "warn"), "Worn"},
		"a new warning":         {finding("Hot", "warn"), "Hot"},
		"new information":       {finding("Hot", "info"), ""},
		"no device plugin":      {finding("PluginAway", "info"), "PluginAway"},
		"a probe that is blind": {func(s *nodeapi.Summary) { s.Probes[1].Status = nodeapi.Unknown }, "nvme"},
		"hardware that is gone": {func(s *nodeapi.Summary) { s.Probes[1].Status = nodeapi.Absent }, "nvme"},
		"a silenced probe": {func(s *nodeapi.Summary) {
			s.Probes[1].Status, s.Probes[1].Silence = nodeapi.Unknown, &nodeapi.Silence{}
		}, ""},
	} {
		var got []string
		for _, change := range before.Compare(server(c.change), nil) {
			got = append(got, change.Name)
		}
		assert.Equal(t, c.want, strings.Join(got, " "), name)
	}
}

func TestAChangeIsExpectedByItsNameOrItsArea(t *testing.T) {
	before := Take(server(func(*nodeapi.Summary) {}))
	after := server(func(s *nodeapi.Summary) { s.Parts, s.Probes[0].Features["memory.gib"] = s.Parts[:1], "64" })
	assert.Equal(t, "memory.gib was 128 and is 64; 1 of 2 parts of kind dimm are left, without A2", Describe(Unexpected(before.Compare(after, []string{"gpu"}))))
	assert.Len(t, Unexpected(before.Compare(after, []string{"memory.gib"})), 1)
	assert.Empty(t, Unexpected(before.Compare(after, []string{" Memory"})))
	before.Expect = []string{"dimm"}
	assert.Empty(t, Unexpected(before.Compare(after, []string{"memory.gib"})))
}

func TestABaselineBelongsToOneMaintenance(t *testing.T) {
	node, since := &corev1.Node{}, time.Now()
	Baseline{Since: since}.Record(node)
	own, err := Of(node, fleet.Maintenance{Since: since})
	require.NoError(t, err)
	assert.NotNil(t, own)
	later, err := Of(node, fleet.Maintenance{Since: since.Add(time.Hour)})
	require.NoError(t, err)
	assert.Nil(t, later)
}

// A new quantity or ability in the vocabulary must get a rule, or be listed here.
func TestEveryFeatureThatCanBeLostHasARule(t *testing.T) {
	noLoss := []string{"memory.swap", "platform.virtual", "gpu.compute-capability"}
	for _, term := range labels.Vocabulary {
		if term.Type != labels.Text && !labels.IsVersion("x/"+term.Key) && !slices.Contains(noLoss, term.Key) {
			assert.NotNil(t, ruleOf(term.Key), term.Key)
		}
	}
	for key := range lossRules {
		_, known := labels.Lookup(key)
		assert.True(t, known, key)
	}
}
