package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// maxSkew is how many minor versions a kubelet may be behind the API server.
	maxSkew = 3
	// evictionThreshold is the memory that a kubelet holds back even when nothing is reserved.
	evictionThreshold = 100 << 20
)

// nodeChecks makes the checks that need only the Nodes, one Node at a time.
type nodeChecks struct {
	agents  *fleet.Agents
	server  *version.Version
	slots   []fleet.Slot
	slotErr error

	names   map[string]bool
	gates   gateSet
	ruleset rulesetCheck

	unwatched, misconfigured, heldInObserve, wouldTaint, unknownProbes, unexpectedDrivers, leakedSlots, skewed, unreserved findings
}

func newNodeChecks(ctx context.Context, c *cluster.Client) (nc *nodeChecks, err error) {
	nc = &nodeChecks{names: map[string]bool{}}
	if nc.agents, err = fleet.ListAgents(ctx, c, ""); err != nil {
		return nil, err
	}
	info, err := c.Discovery().ServerVersion()
	if err == nil {
		nc.server, err = version.ParseGeneric(info.GitVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("read the API server's version: %w", err)
	}
	nc.slots, nc.slotErr = fleet.ListSlots(ctx, c)
	return nc, nil
}

func (nc *nodeChecks) add(n fleet.Node) {
	nc.names[n.Name] = true
	if problem := skew(n.Status.NodeInfo.KubeletVersion, nc.server); problem != "" {
		nc.skewed.add(problem, "Upgrade the control plane first, and keep every kubelet within three minor versions of it.", n.Name)
	}
	if reservesNothing(n.Status) {
		nc.unreserved.add("Pods may take all the CPU and memory, and starve the kubelet, the runtime and the agent.",
			"Set systemReserved and kubeReserved in the kubelet's config.", n.Name)
	}
	if !needsAgent(n) {
		return
	}
	if nodeapi.ObserveRequested(n.Annotations) {
		nc.heldInObserve.add("The annotation "+nodeapi.ModeAnnotation+"=observe lifts every taint, whatever the config says.",
			`When the need has passed, run "kubectl annotate nodes NODE `+nodeapi.ModeAnnotation+`-". Put --all in place of NODE for every node.`, n.Name)
	}
	agentProblem := nc.agents.Problem(n, time.Now())
	for _, slot := range nc.slots {
		if slot.LeakedBy(n, agentProblem) {
			nc.leakedSlots.add(fmt.Sprintf("A slot of the %s budget is held by %s, which has no such taint and no agent.", slot.BudgetName(), n.Name), advice.ForLeakedSlot(slot))
		}
	}
	if n.Summary != nil {
		nc.gates.add(n.Summary.Gates, n.JoinTaint(), n.FailedPrefix())
	}
	if agentProblem != nil {
		nc.addUnwatched(n, agentProblem)
		return
	}
	nc.checkReport(n)
	nc.ruleset.add(n)
}

// addUnwatched also reports the faults that the Node shows in place of a usable annotation.
func (nc *nodeChecks) addUnwatched(n fleet.Node, agentProblem *fleet.AgentProblem) {
	explain := `Run "kubectl nodefit explain ` + n.Name + `".`
	if agentProblem.Reason.IsAboutAnnotation() {
		nc.unwatched.add(string(agentProblem.Reason)+": the state annotation cannot be trusted, so only conditions, gate labels and taints are known.",
			explain+" "+advice.ForAgent(agentProblem), n.Name)
	} else {
		nc.unwatched.add(string(agentProblem.Reason)+": nothing would lift a taint there, or notice a fault.", advice.ForAgent(agentProblem), n.Name)
	}
	verdicts := n.Verdicts(agentProblem)
	for _, g := range verdicts.Gates {
		if g.State != nodeapi.Open {
			nc.wouldTaint.add(fmt.Sprintf("The Node shows that gate %s is %s.", g.Name, g.State), explain, n.Name)
		}
	}
	for _, p := range verdicts.Probes {
		if p.Status == nodeapi.Fail && len(p.Findings) > 0 {
			nc.wouldTaint.add(fmt.Sprintf("The Node shows that probe %s fails with %s.", p.Name, p.Findings[0].Reason), explain, n.Name)
		}
	}
}

// checkReport checks the report of a node that has a live agent.
func (nc *nodeChecks) checkReport(n fleet.Node) {
	explain := `Run "kubectl nodefit explain ` + n.Name + `". `
	if n.Summary.ConfigError != "" {
		nc.misconfigured.add(n.Summary.ConfigError, `Mend the config; "kubectl nodefit doctor --config FILE" checks it, or your Helm values.`, n.Name)
	}
	for _, g := range n.Summary.Gates {
		if n.TaintState(g) == fleet.WouldTaint {
			nc.wouldTaint.add(fmt.Sprintf("Gate %s is %s.", g.Name, g.State), explain+"If the alarm is false, change the probe's settings first.", n.Name)
		}
	}
	for _, p := range n.Summary.Probes {
		waitsForTests := slices.ContainsFunc(p.Findings, func(f nodeapi.Finding) bool { return f.Reason == nodeapi.TestsDue })
		if p.Status == nodeapi.Unknown && p.Silence == nil && !p.WaitsForWork() && !waitsForTests {
			nc.unknownProbes.add(fmt.Sprintf("Probe %s is unknown, which holds its gate pending after every boot.", p.Name),
				explain+"Give the probe what it lacks, or switch it off.", n.Name)
		}
		for _, f := range p.Findings {
			if f.Reason == "DriverNotExpected" {
				nc.unexpectedDrivers.add(fmt.Sprintf("A new node would take pods before %s is ready.", f.Subject),
					fmt.Sprintf("Add %s to probes.csi.expect.drivers.", f.Subject), n.Name)
			}
		}
	}
}

// skew says what is wrong with a kubelet's version, if it has stated one.
func skew(kubelet string, server *version.Version) string {
	v, err := version.ParseGeneric(kubelet)
	if err != nil {
		return ""
	}
	switch behind := int(server.Minor()) - int(v.Minor()); {
	case behind < 0:
		return fmt.Sprintf("Kubelet %d.%d is newer than the API server.", v.Major(), v.Minor())
	case behind > maxSkew:
		return fmt.Sprintf("Kubelet %d.%d is more than three minor versions behind the API server.", v.Major(), v.Minor())
	}
	return ""
}

func reservesNothing(status corev1.NodeStatus) bool {
	held := status.Capacity.Memory().Value() - status.Allocatable.Memory().Value()
	for name, quantity := range status.Capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			held -= quantity.Value()
		}
	}
	return len(status.Capacity) > 0 && status.Capacity.Cpu().Equal(*status.Allocatable.Cpu()) && held <= evictionThreshold
}
