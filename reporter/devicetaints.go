package reporter

// A gate with "scope: device" that is closed only for some devices puts its taint on those, and
// not on the Node. It takes the same slots of the budget either way.
//
//	rule       A DeviceTaintRule, which taints one DRA device. A GPU that MIG has split needs several.
//	placement  Where a gate's taint goes: the rules that it needs, or why the Node takes it after all.
//
// This file decides, and does no I/O. rulesync.go makes the requests.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

// maxRules bounds one gate's rules. A GPU with every MIG layout on offer has a few dozen devices.
const maxRules = 128

// ruleRetry is how soon a request that has failed is first tried again.
const ruleRetry = 2 * time.Second

// A rule is a DeviceTaintRule of this node's.
type rule struct{ taintKey, driver, device string }

// A placement has either rules or whyNot.
type placement struct {
	taintKey string
	rules    []rule
	whyNot   string
	// unmatched is set if whyNot is only that a device was not found.
	unmatched bool
}

// deviceTaints is what the agent knows of its rules, and which it wants.
type deviceTaints struct {
	// placements are by gate.
	placements map[string]placement
	// existing maps each rule that may exist to its name. One whose creation got no clear
	// response is also in unconfirmed.
	existing    map[rule]string
	unconfirmed map[rule]bool
	// listed is set once existing has been read, and unread while an earlier agent's rules may be missing from it.
	listed, unread bool
	// version is that of the API group which serves rules, once it is known.
	version string
	// refusal says why rules cannot be made, until the next list. lastRefusal keeps it until
	// one has been made, so that trying again does not change the annotation.
	refusal, lastRefusal string
	// failures counts the requests that have failed since all was last well. After one, no rule is made before the next list.
	failures int
	mustList bool
	// nextList is zero if no list is planned. nextDelete is set after a rule could not be deleted.
	nextList, nextDelete time.Time
}

// place finds the DRA devices that stand for a gate's faulty ones.
func place(faulty []verdict.Device, offered []probes.DRADevice, node *corev1.Node, taintKey string) placement {
	p := placement{taintKey: taintKey}
	onNode := func(format string, args ...any) placement {
		return placement{taintKey: taintKey, whyNot: nodeapi.Clean(fmt.Sprintf(format, args...))}
	}
	for _, f := range faulty {
		matched := false
		for _, d := range offered {
			if !slices.ContainsFunc(f.Names, func(name string) bool { return strings.EqualFold(name, d.Address) || strings.EqualFold(name, d.UUID) }) {
				continue
			}
			if d.Pool != node.Name {
				return onNode("the pool of %s is not named after the node", d.Name)
			}
			if resource := pluginResource(node, d.Driver); resource != "" {
				return onNode("a device plugin also offers %s, and ignores device taints", resource)
			}
			matched, p.rules = true, append(p.rules, rule{taintKey, d.Driver, d.Name})
		}
		if !matched {
			p = onNode("no DRA device is known to be %s", f.Subject)
			p.unmatched = true
			return p
		}
	}
	slices.SortFunc(p.rules, func(a, b rule) int { return cmp.Or(cmp.Compare(a.driver, b.driver), cmp.Compare(a.device, b.device)) })
	if p.rules = slices.Compact(p.rules); len(p.rules) > maxRules {
		return onNode("more than %d DRA devices would need a taint", maxRules)
	}
	return p
}

// pluginResource returns a resource through which pods may get a driver's devices without a claim.
// The driver gpu.nvidia.com goes with nvidia.com/gpu, and with the resources of MIG. It goes by capacity, which stays while a plugin restarts.
func pluginResource(node *corev1.Node, driver string) string {
	kind, vendor, _ := strings.Cut(driver, ".")
	for _, name := range slices.Sorted(maps.Keys(node.Status.Capacity)) {
		count, text := node.Status.Capacity[name], string(name)
		isSame := strings.HasPrefix(text, vendor+"/"+kind) || strings.HasPrefix(text, vendor+"/mig-") || strings.HasPrefix(text, driver+"/")
		if isSame && !count.IsZero() {
			return text
		}
	}
	return ""
}

func (t *deviceTaints) has(r rule) bool { return t.existing[r] != "" && !t.unconfirmed[r] }

// isComplete reports whether every device of a placement has its taint.
func (t *deviceTaints) isComplete(p placement) bool {
	return p.whyNot == "" && !slices.ContainsFunc(p.rules, func(r rule) bool { return !t.has(r) })
}

// assume takes the annotation's word for which rules an earlier agent made, until they can be listed.
func (t *deviceTaints) assume(recorded *nodeapi.Summary, node *corev1.Node) {
	t.unread, t.existing = true, map[rule]string{}
	for _, g := range recorded.Gates {
		if g.SparesNode() && g.Devices.Tainted {
			for _, r := range rulesOf(*g.Devices, recorded.FailedPrefix+g.Name) {
				t.existing[r] = ruleName(node, r)
			}
		}
	}
}

func rulesOf(recorded nodeapi.DeviceScope, taintKey string) (rules []rule) {
	for _, name := range recorded.Names {
		driver, device, _ := strings.Cut(name, "/")
		rules = append(rules, rule{taintKey, driver, device})
	}
	return rules
}

// recordFailure takes a request's error. One busy moment of the API server is no reason to taint
// the Node, so it is tried again soon, as often as the budget's requests are.
func (t *deviceTaints) recordFailure(now time.Time, err error) {
	t.failures++
	t.mustList = true
	switch {
	case apierr.IsDenied(err):
		t.refuse(err.Error())
	case t.failures > maxBudgetFailures:
		t.refuse("the API server does not answer about DeviceTaintRules") // the error's own words may differ each time
	default:
		t.nextList = now.Add(withJitter(ruleRetry))
	}
}

// keep returns the placement that the annotation records, if it is for the same faults and its
// rules still exist. A driver that restarts withdraws its devices for a while, and that is no
// reason to taint the Node.
func (t *deviceTaints) keep(recorded nodeapi.DeviceScope, subjects []string, node *corev1.Node, taintKey string) (placement, bool) {
	if len(recorded.Names) == 0 || !slices.Equal(recorded.Subjects, subjects) {
		return placement{}, false
	}
	p := placement{taintKey: taintKey, rules: rulesOf(recorded, taintKey)}
	return p, t.isComplete(p) && !slices.ContainsFunc(p.rules, func(r rule) bool { return pluginResource(node, r.driver) != "" })
}

// refuse gives the Node every taint that is not on all of its devices yet.
func (t *deviceTaints) refuse(why string) {
	t.refusal, t.lastRefusal = nodeapi.Clean(why), nodeapi.Clean(why)
	for gate, p := range t.placements {
		if p.whyNot == "" && !t.isComplete(p) {
			t.placements[gate] = placement{taintKey: p.taintKey, whyNot: t.refusal}
		}
	}
}

// mayHaveRules reports whether an agent that starts now must look for rules.
func (t *deviceTaints) mayHaveRules() bool {
	return t.unread || len(t.existing) > 0 || len(t.placements) > 0
}

// leftForNode takes the taints that the budget allows, and returns those that belong on the Node.
// Until all of a gate's devices have their taint, the Node keeps what it has and gets nothing new.
func (t *deviceTaints) leftForNode(allowed []nodeapi.Taint, node *corev1.Node, joinKey string) []nodeapi.Taint {
	for gate, p := range t.placements {
		i := slices.IndexFunc(allowed, func(taint nodeapi.Taint) bool { return taint.Key == p.taintKey })
		if i < 0 || p.whyNot != "" {
			continue
		}
		failed := verdict.PlannedTaint{Taint: allowed[i], Gate: gate}
		allowed = slices.Delete(allowed, i, i+1)
		if !t.isComplete(p) {
			allowed = append(allowed, currentGateTaints(node, failed, joinKey)...)
		}
	}
	return allowed
}

// unneeded returns the rules that can go. A gate that is pending, or whose taint is for the Node,
// keeps the rules that it has: their devices are not known to be sound.
func (t *deviceTaints) unneeded(plan *verdict.Plan, b *budget) (rules []rule) {
	for r := range t.existing {
		needed := slices.ContainsFunc(plan.Taints, func(taint verdict.PlannedTaint) bool {
			if summaryOf(plan).FailedPrefix+taint.Gate != r.taintKey {
				return false
			}
			if c := b.claims[taint.Gate]; c != nil && c.state() == claimWithheld {
				return false
			}
			p, placed := t.placements[taint.Gate]
			return !placed || !t.isComplete(p) || slices.Contains(p.rules, r)
		})
		if !needed {
			rules = append(rules, r)
		}
	}
	return rules
}

// asTaints returns the Node as the budget should see it: with the failed taint of every gate that has a rule.
func (t *deviceTaints) asTaints(node *corev1.Node) *corev1.Node {
	if len(t.existing) == 0 {
		return node
	}
	seen := *node
	seen.Spec.Taints = slices.Clone(node.Spec.Taints)
	for r := range t.existing {
		if !hasTaint(&seen, r.taintKey) {
			seen.Spec.Taints = append(seen.Spec.Taints, corev1.Taint{Key: r.taintKey, Value: nodeapi.FailedValue, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	return &seen
}

// describe completes a gate's entry in the annotation.
func (t *deviceTaints) describe(g nodeapi.Gate) *nodeapi.DeviceScope {
	p, placed := t.placements[g.Name]
	if g.Devices == nil || !placed {
		return g.Devices
	}
	scope := &nodeapi.DeviceScope{Subjects: g.Devices.Subjects, Tainted: t.isComplete(p), WhyNot: p.whyNot}
	if !scope.Tainted && t.lastRefusal != "" {
		scope.WhyNot = cmp.Or(scope.WhyNot, t.lastRefusal)
		return scope
	}
	for _, r := range p.rules {
		scope.Names = append(scope.Names, r.driver+"/"+r.device)
	}
	return scope
}
