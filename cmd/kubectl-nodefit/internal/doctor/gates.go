package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A gate is one configuration of a gate. Nodes may configure the same gate differently.
type gate struct {
	name                  string
	probes                []string
	join, pending, failed corev1.Taint
}

// waitsFor reports whether any of these probes is a member.
func (g gate) waitsFor(probes []string) bool {
	return slices.ContainsFunc(probes, func(probe string) bool { return slices.Contains(g.probes, probe) })
}

// waitsForOtherGates is true of the acceptance gate, whose tests start only once no other gate is
// pending. So it waits for every pod that they wait for.
func (g gate) waitsForOtherGates() bool {
	return g.name == nodeapi.AcceptanceName && slices.Equal(g.probes, []string{nodeapi.AcceptanceName})
}

// A gateSet collects the gates of many nodes. The zero value is ready to use.
type gateSet struct {
	distinct []gate
	nodes    int
	// nodesWith counts by the gate's name.
	nodesWith map[string]int
}

// add takes one node's gates. A failed taint is taken to be NoSchedule unless the gate shows otherwise.
func (s *gateSet) add(gates []nodeapi.Gate, joinTaint, failedPrefix string) {
	taint := func(key, value string) corev1.Taint {
		return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
	}
	if s.nodesWith == nil {
		s.nodesWith = map[string]int{}
	}
	s.nodes++
	for _, g := range gates {
		s.nodesWith[g.Name]++
		configured := gate{
			name: g.Name, probes: g.Probes,
			join:    taint(joinTaint, nodeapi.PendingValue),
			pending: taint(joinTaint+"-"+g.Name, nodeapi.PendingValue),
			failed:  taint(failedPrefix+g.Name, nodeapi.FailedValue),
		}
		if g.State == nodeapi.Closed && g.Taint != nil {
			configured.failed.Effect = corev1.TaintEffect(g.Taint.Effect)
		}
		if !slices.ContainsFunc(s.distinct, func(known gate) bool {
			return known.pending == configured.pending && known.failed == configured.failed && slices.Equal(known.probes, configured.probes)
		}) {
			s.distinct = append(s.distinct, configured)
		}
	}
}

func (s gateSet) onEveryNode() []gate {
	return slices.DeleteFunc(slices.Clone(s.distinct), func(g gate) bool { return s.nodesWith[g.name] < s.nodes })
}

// needsAgent is false for a Windows node, unless it waits for an agent to lift its join taint.
func needsAgent(n fleet.Node) bool {
	return n.Labels[corev1.LabelOSStable] != "windows" || n.HasTaint(n.JoinTaint())
}
