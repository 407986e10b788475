package maintain

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/words"
)

// A Preflight is what "maintain" shows before it changes anything.
type Preflight struct {
	// Nodes are in the order in which they would be taken.
	Nodes []NodePreflight `json:"nodes"`
	// Done are the nodes that have been through this maintenance already.
	Done []string `json:"done,omitempty"`
	// UnderRepair are the nodes that are left out, because the controller has them.
	UnderRepair []string `json:"underRepair,omitempty"`
	// Waits says what the first node would wait for, such as a window or another run's nodes.
	Waits string `json:"waits,omitempty"`
}

// A NodePreflight says what draining one node would involve.
type NodePreflight struct {
	Node    string   `json:"node"`
	Zone    string   `json:"zone,omitempty"`
	Pods    []string `json:"pods"`
	Hazards []Hazard `json:"hazards,omitempty"`
}

// A Hazard is a maintenance.Hazard in words. Subject and Message make a sentence.
type Hazard struct {
	Effect  maintenance.Effect `json:"effect"`
	Subject string             `json:"subject"`
	Message string             `json:"message"`
}

func newPreflight(inspections []maintenance.Inspection, done []string, timeout time.Duration) Preflight {
	p := Preflight{Nodes: []NodePreflight{}, Done: done}
	for _, in := range inspections {
		n := NodePreflight{Node: in.Target.Name, Zone: in.Target.Zone, Pods: in.Pods}
		for _, h := range in.Hazards {
			described := DescribeHazard(h, timeout)
			if h.Kind == maintenance.NoRoom && h.Effect == maintenance.Hurts { // only "maintain" has this flag
				described.Message += "; --require-room waits for some"
			}
			n.Hazards = append(n.Hazards, described)
		}
		p.Nodes = append(p.Nodes, n)
	}
	return p
}

// ErrRefused follows a preflight that refuses.
var ErrRefused = errors.New(`nothing was changed; first deal with what is marked "refuses"`)

// Refused reports whether the user must first accept or remove some hazard.
func (p *Preflight) Refused() bool {
	return slices.ContainsFunc(p.Nodes, func(n NodePreflight) bool {
		return slices.ContainsFunc(n.Hazards, func(h Hazard) bool { return h.Effect == maintenance.Refuses })
	})
}

// Print names a few of each node's pods, or all of them if wide is set.
func (p *Preflight) Print(s *screen.Screen, wide bool) {
	if len(p.Done) > 0 {
		s.Line("Already maintained for this reason, so skipped (--again repeats it): %s", words.Names(p.Done, wide))
	}
	if len(p.UnderRepair) > 0 {
		s.Line("Under repair or waiting for a person, so skipped: %s", words.Names(p.UnderRepair, wide))
	}
	for _, n := range p.Nodes {
		name := n.Node
		if n.Zone != "" {
			name += " in " + n.Zone
		}
		if len(n.Pods) == 0 {
			s.Line("%s: no pod to evict", name)
		} else {
			s.Line("%s: %s to evict: %s", name, words.Count(len(n.Pods), "pod"), words.Names(n.Pods, wide))
		}
		for _, h := range n.Hazards {
			s.Line("  %-8s %s %s", h.Effect+":", h.Subject, h.Message)
		}
	}
	if p.Waits != "" {
		s.Line("The first node has to wait for %s.", p.Waits)
	}
}

// DescribeHazard puts a hazard in words. It takes the value of --timeout.
func DescribeHazard(h maintenance.Hazard, timeout time.Duration) Hazard {
	acceptedBy := func(flag string) string {
		if h.Effect == maintenance.Refuses {
			return "; " + flag + " accepts that"
		}
		return ""
	}
	subject, message := "pod "+h.Pod, string(h.Kind)
	if h.Budget != "" {
		subject = "PodDisruptionBudget " + h.Budget
	}
	switch h.Kind {
	case maintenance.NoController:
		message = "has no controller, so nothing will replace it" + acceptedBy("--force")
	case maintenance.EmptyDir:
		message = "will lose the data in its emptyDir" + acceptedBy("--delete-emptydir-data")
	case maintenance.ToleratesCordon:
		message = "tolerates the cordon, so its replacement may come here, and is then left running"
	case maintenance.UnfinishedJob:
		message = "will lose its Job's unfinished work; --wait-for-jobs lets it finish"
	case maintenance.SlowToStop:
		message = fmt.Sprintf("may take %s to stop", h.GracePeriod)
		if h.Effect == maintenance.Blocks {
			message += fmt.Sprintf(", and --timeout is %s", timeout)
		}
	case maintenance.HostPath:
		message = "leaves behind what it keeps in the host's " + h.Volume
	case maintenance.LocalClaim:
		message = fmt.Sprintf("uses the local claim %s, so it cannot run until the node is back", h.Volume)
	case maintenance.UnreadableClaim:
		message = fmt.Sprintf("uses the claim %s, which may be local: you may not read it or its volume", h.Volume)
	case maintenance.SeveralBudgets:
		message = fmt.Sprintf("is under the PodDisruptionBudgets %s and %s, and no pod under two can be evicted; narrow one's selector", h.Names[0], h.Names[1])
	case maintenance.NoHeadroom:
		message = fmt.Sprintf("has no headroom for %s (%d healthy, %d needed); add a replica, or relax it",
			words.Names(h.Names, false), h.BudgetStatus.CurrentHealthy, h.BudgetStatus.DesiredHealthy)
	case maintenance.LittleHeadroom:
		message = fmt.Sprintf("lets %d of its %d pods here go at a time", h.BudgetStatus.DisruptionsAllowed, len(h.Names))
	case maintenance.HeadroomNotRegained:
		message = fmt.Sprintf("lets %s go and then waits for a replacement, but no other node has room for %s; make room, or relax it",
			words.Count(int(h.BudgetStatus.DisruptionsAllowed), "pod"), words.Names(h.Names, false))
	case maintenance.KubeletNotReady:
		subject, message = "the kubelet", "is not ready, so it may never confirm that the pods have stopped"
	case maintenance.NoRoom:
		subject, message = "the cluster", "has no room on other nodes for "+words.Names(h.Names, false)
	case maintenance.Unwatched:
		subject, message = "the node", "is unwatched ("+h.AgentProblem.Message+"), and only its agent can pass it for release"
	}
	return Hazard{Effect: h.Effect, Subject: subject, Message: message}
}
