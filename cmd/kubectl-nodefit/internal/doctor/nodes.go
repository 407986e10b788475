package doctor

import (
	"cmp"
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

// A survey makes the checks that need only the Nodes, a Node at a time.
type survey struct {
	agents  *fleet.Agents
	server  *version.Version
	slots   []fleet.Slot
	slotErr error

	names    map[string]bool
	reported bool
	gates    []gate

	unwatched, misconfigured, wouldTaint, unknown, unexpected, leaked, skewed, unreserved findings
}

// A gate is one as some node has it configured.
type gate struct {
	name                  string
	probes                []string
	join, pending, failed corev1.Taint
}

func newSurvey(ctx context.Context, c *cluster.Client) (s *survey, err error) {
	s = &survey{names: map[string]bool{}}
	if s.agents, err = fleet.ListAgents(ctx, c, ""); err != nil {
		return nil, err
	}
	info, err := c.Discovery().ServerVersion()
	if err == nil {
		s.server, err = version.ParseGeneric(info.GitVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("read the API server's version: %w", err)
	}
	s.slots, s.slotErr = fleet.ListSlots(ctx, c)
	return s, nil
}

func (s *survey) add(n fleet.Node) {
	s.names[n.Name], s.reported = true, s.reported || n.Reported()
	if problem := skew(n.Status.NodeInfo.KubeletVersion, s.server); problem != "" {
		s.skewed.add(problem, "Upgrade the control plane first, and keep every kubelet within three minor versions of it.", n.Name)
	}
	if reservesNothing(n.Status) {
		s.unreserved.add("Pods may take all the CPU and memory, and starve the kubelet, the runtime and the agent.",
			"Set systemReserved and kubeReserved in the kubelet's config.", n.Name)
	}
	if n.Labels[corev1.LabelOSStable] == "windows" && !n.HasTaint(n.JoinTaint()) {
		return
	}
	agentProblem := s.agents.Problem(n, time.Now())
	for _, slot := range s.slots {
		if slot.LeakedBy(n, agentProblem) {
			s.leaked.add(fmt.Sprintf("A slot of the %s budget is held by %s, which has no such taint and no agent.", slot.Gate, n.Name), advice.ForLeakedSlot(slot))
		}
	}
	if n.Summary != nil {
		s.learnGates(n)
	}
	if agentProblem != nil {
		s.unwatched.add(string(agentProblem.Reason)+": nothing would lift a taint there, or notice a fault.", advice.ForAgent(agentProblem), n.Name)
		return
	}
	s.judge(n)
}

func (s *survey) judge(n fleet.Node) {
	explain := `Run "kubectl nodefit explain ` + n.Name + `". `
	if n.Summary.ConfigError != "" {
		s.misconfigured.add(n.Summary.ConfigError, `Mend the config; "nodefit config validate" checks it.`, n.Name)
	}
	for _, g := range n.Summary.Gates {
		if n.TaintState(g) == fleet.WouldTaint {
			s.wouldTaint.add(fmt.Sprintf("Gate %s is %s.", g.Name, g.State), explain+"If the alarm is false, change the probe's settings first.", n.Name)
		}
	}
	for _, p := range n.Summary.Probes {
		if p.Status == nodeapi.Unknown && p.Silence == nil {
			s.unknown.add(fmt.Sprintf("Probe %s is unknown, which holds its gate pending after every boot.", p.Name),
				explain+"Give the probe what it lacks, or switch it off.", n.Name)
		}
		for _, f := range p.Findings {
			if f.Reason == "DriverNotExpected" {
				s.unexpected.add(fmt.Sprintf("A new node would take pods before %s is ready.", f.Subject),
					fmt.Sprintf("Add %s to probes.csi.expect.drivers.", f.Subject), n.Name)
			}
		}
	}
}

func (s *survey) learnGates(n fleet.Node) {
	taint := func(key, value string) corev1.Taint {
		return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
	}
	for _, g := range n.Summary.Gates {
		learnt := gate{
			name: g.Name, probes: g.Probes,
			join:    taint(n.JoinTaint(), nodeapi.PendingValue),
			pending: taint(n.JoinTaint()+"-"+g.Name, nodeapi.PendingValue),
			failed:  taint(cmp.Or(n.Summary.FailedPrefix, nodeapi.DefaultFailedPrefix)+g.Name, nodeapi.FailedValue),
		}
		if g.State == nodeapi.Closed && g.Taint != nil {
			learnt.failed.Effect = corev1.TaintEffect(g.Taint.Effect)
		}
		if !slices.ContainsFunc(s.gates, func(known gate) bool {
			return known.pending == learnt.pending && known.failed == learnt.failed && slices.Equal(known.probes, learnt.probes)
		}) {
			s.gates = append(s.gates, learnt)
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
