//go:build linux

package configfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A change makes a healthy node into the one that a case is about.
type change func(fleet.Node)

func healthyNode() fleet.Node {
	n := fleet.Node{Node: &corev1.Node{}, Summary: &nodeapi.Summary{
		Ruleset: 1, Gates: []nodeapi.Gate{{Name: "hardware", State: nodeapi.Open, Probes: []string{"memory", "nvme"}}},
	}}
	n.Labels = map[string]string{"pool": "db"}
	for _, d := range config.Builtins() {
		n.Summary.Probes = append(n.Summary.Probes, nodeapi.Probe{Name: d.Name, Status: nodeapi.OK})
	}
	return n
}

func probe(p nodeapi.Probe) change {
	return func(n fleet.Node) {
		for i := range n.Summary.Probes {
			if n.Summary.Probes[i].Name == p.Name {
				n.Summary.Probes[i] = p
			}
		}
	}
}

func finding(name, reason, severity string) change {
	return probe(nodeapi.Probe{Name: name, Status: nodeapi.Status(severity), Findings: []nodeapi.Finding{{Reason: reason, Severity: severity}}})
}

func features(name string, pairs ...string) change {
	p := nodeapi.Probe{Name: name, Status: nodeapi.OK, Features: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		p.Features[pairs[i]] = pairs[i+1]
	}
	return probe(p)
}

func forOwnLabel(label string) string {
	return "overrides: [{nodeSelector: {declared.feature.node.kubernetes.io/" + label + "}, probes: {memory: {expect: {gib: 512}}}}]"
}

func TestThePoolIsTheFilesOwnLabel(t *testing.T) {
	n := healthyNode()
	n.Labels["rack"] = "r7"
	for text, want := range map[string]string{"mode: observe\n": "db", "pools: {label: rack}\n": "r7"} {
		file, err := parse([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, file.Forecast(n, nil).Pool)
	}
}

func TestForecast(t *testing.T) {
	var (
		damaged    = finding("memory", "UncorrectedMemoryError", "fail")
		driveGone  = finding("nvme", "DriveMissing", "warn")
		gateClosed = func(n fleet.Node) {
			n.Summary.Gates[0].State, n.Summary.Gates[0].Causes = nodeapi.Closed, []string{"memory"}
		}
		raisedLater = probe(nodeapi.Probe{Name: "nvme", Status: nodeapi.Warn, Findings: []nodeapi.Finding{
			{Reason: "OfALaterRelease", Severity: "warn", NewerRuleset: nodeapi.RulesetSeverity{Ruleset: 2, Severity: "fail"}},
		}})
		lostMemory = func(n fleet.Node) {
			n.Summary.Ruleset = 2
			n.Summary.Held.Labels = map[string]string{"declared.feature.node.kubernetes.io/memory.gib": "512"}
			probe(nodeapi.Probe{
				Name: "memory", Status: nodeapi.Fail, Features: map[string]string{"memory.gib": "384"},
				Findings: []nodeapi.Finding{{Reason: "MemoryBelowExpected", Subject: "memory", Severity: "fail"}},
			})(n)
		}
		firstRelease = func(n fleet.Node) { n.Summary.Ruleset = 0 }
		withSMT      = features("facts", "cpu.cores", "8", "cpu.smt", "true", "cpu.x86-level", "3")
		kubeletSees  = func(cpus string) change {
			return func(n fleet.Node) {
				n.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus)}
			}
		}
	)
	for name, c := range map[string]struct {
		file    string
		changes []change
		want    string
	}{
		"nothing to say":             {"mode: enforce", nil, ""},
		"a failure that stays":       {"mode: enforce", []change{damaged, gateClosed}, "old UncorrectedMemoryError [hardware] taint"},
		"observe mode":               {"mode: observe", []change{damaged, gateClosed}, "old UncorrectedMemoryError [hardware] no taint"},
		"a failure that gets a gate": {"mode: enforce", []change{damaged}, "new UncorrectedMemoryError [hardware] taint"},
		"the node's own mode": {"mode: enforce", []change{damaged, func(n fleet.Node) { n.Annotations = map[string]string{nodeapi.ModeAnnotation: "observe"} }},
			"new UncorrectedMemoryError [hardware] no taint"},
		"a cause that is now unknown": {"mode: enforce", []change{probe(nodeapi.Probe{Name: "memory", Status: nodeapi.Unknown}), gateClosed},
			"old NotMeasured [hardware] taint; untold probes.memory"},
		"a probe switched off":      {"probes: {memory: {enabled: false}}", []change{damaged, gateClosed}, ""},
		"a lowered severity":        {"probes: {memory: {severities: {UncorrectedMemoryError: warn}}}", []change{damaged, gateClosed}, ""},
		"a raised severity":         {"probes: {nvme: {severities: {DriveMissing: fail}}}", []change{driveGone}, "new DriveMissing [hardware] no taint"},
		"a severity that lapses":    {"mode: enforce", []change{finding("memory", "UncorrectedMemoryError", "warn")}, "new UncorrectedMemoryError [hardware] taint"},
		"a warning":                 {"mode: enforce", []change{driveGone}, ""},
		"a gate that fails on warn": {"gates: {hardware: {failOn: warn}}", []change{driveGone}, "new DriveMissing [hardware] no taint"},
		"a gate for start-up":       {"gates: {hardware: {failOn: warn, lifecycle: startup}}", []change{driveGone}, "new DriveMissing [hardware] at next boot"},
		"a gate without the probe":  {"gates: {hardware: {probes: [nvme]}}", []change{damaged, gateClosed}, "old UncorrectedMemoryError [] no gate"},
		"no ruleset means 1":        {"mode: enforce", []change{raisedLater}, ""},
		"a newer ruleset":           {"ruleset: 2", []change{raisedLater}, "new OfALaterRelease [hardware] no taint"},
		"a probe that only the agent has": {"ruleset: 2", []change{func(n fleet.Node) {
			n.Summary.NewerRuleset = &nodeapi.RulesetPreview{Ruleset: 2, WouldClose: []nodeapi.GatePreview{{Gate: "hardware", Causes: []string{"raid"}}}}
		}}, "new GateClosed [hardware] no taint"},
		"another writer's condition": {"gates: {npd: {conditions: [KernelDeadlock=False, Other]}}", []change{func(n fleet.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: "KernelDeadlock", Status: corev1.ConditionTrue, Reason: "Hung"}}
		}}, "new Hung [npd] no taint; untold gates.npd.conditions"},
		"an override that matches": {"overrides: [{nodeSelector: {pool: db}, probes: {memory: {expect: {gib: 64}}}}]", []change{features("memory", "memory.gib", "32")},
			"new MemoryBelowExpected [hardware] no taint"},
		"an override that does not": {"overrides: [{nodeSelector: {pool: web}, probes: {memory: {expect: {gib: 64}}}}]", []change{features("memory", "memory.gib", "32")}, ""},
		"an override on a class that the file brings": {
			"labels: {classes: {small: memory.gib < 64}}\n" + forOwnLabel("class.small: 'true'"), []change{features("memory", "memory.gib", "32")},
			"new MemoryBelowExpected [hardware] no taint"},
		"an override on a label that the fault took away": {"ruleset: 2\n" + forOwnLabel("memory.gib: '512'"), []change{lostMemory, gateClosed},
			"old MemoryBelowExpected [hardware] no taint"},
		"a held label under ruleset 1": {forOwnLabel("memory.gib: '512'"), []change{lostMemory, gateClosed}, ""},
		"overrides that are invalid together": {
			"overrides: [{nodeSelector: {pool: db}, damping: {flap: {holdAt: 2}}}, {nodeSelector: {pool: db}, damping: {flap: {releaseAt: 3}}}]", nil, "refused"},

		"memory within the firmware's share": {"probes: {memory: {expect: {gib: 512}}}", []change{features("memory", "memory.gib", "496")}, "untold probes.memory.expect.gib"},
		"a feature that is not published":    {"probes: {gpu: {expect: {count: 8}}}", nil, "untold probes.gpu.expect.count"},
		"the kubelet's count of CPUs":        {"probes: {numa: {expect: {cpus: 16}}}", []change{withSMT, kubeletSees("16")}, ""},
		"a hybrid CPU":                       {"probes: {numa: {expect: {cpus: 16}}}", []change{withSMT, kubeletSees("12")}, "new UnexpectedLayout [hardware] no taint"},
		"a count that cannot be right":       {"probes: {numa: {expect: {cpus: 16}}}", []change{withSMT, kubeletSees("64")}, "untold probes.numa.expect.cpus"},
		"a threshold":                        {"probes: {numa: {imbalancePercent: 10}}", nil, "untold probes.numa: imbalancePercent"},
		"a custom probe":                     {"custom: {sensor: {file: {path: /ok}}}", nil, "untold custom.sensor"},
		"a probe that is off today":          {"mode: enforce", []change{func(n fleet.Node) { n.Summary.Probes = n.Summary.Probes[1:] }}, "untold probes.gpu"},
		"a probe that cannot measure":        {"mode: enforce", []change{probe(nodeapi.Probe{Name: "nvme", Status: nodeapi.Unknown})}, "untold probes.nvme"},
		"a shortened report":                 {"probes: {csi: {expect: {drivers: [topolvm.io]}}}", []change{func(n fleet.Node) { n.Summary.Shortened = true }}, "untold anything"},
		"the first release":                  {"mode: enforce", []change{firstRelease}, "untold newer keys and rules"},
		"the first release and a ruleset":    {"ruleset: 1", []change{firstRelease}, "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := parse([]byte(c.file + "\n"))
			require.NoError(t, err)
			n := healthyNode()
			for _, change := range c.changes {
				change(n)
			}
			forecast := file.Forecast(n, nil)
			var got []string
			if forecast.Refused != "" {
				got = append(got, "refused")
			}
			for _, f := range forecast.Failures {
				got = append(got, fmt.Sprint(map[bool]string{true: "new", false: "old"}[f.New], " ", f.Reason, " ", f.Gates, " ", f.Effect))
			}
			for _, u := range forecast.Untold {
				got = append(got, "untold "+u.What)
			}
			assert.Equal(t, c.want, strings.Join(got, "; "))
		})
	}
}
