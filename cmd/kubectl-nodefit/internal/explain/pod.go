package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Placement says what keeps a pod off the node.
type Placement struct {
	Name string `json:"name"`
	// BoundTo is the node that it is on, if any.
	BoundTo   string   `json:"boundTo,omitempty"`
	Obstacles []string `json:"obstacles"`
	// InEnforce are the obstacles that enforce mode would add.
	InEnforce []string `json:"inEnforce,omitempty"`
}

func checkPlacement(pod *corev1.Pod, n fleet.Node, gates []nodeapi.Gate) *Placement {
	p := &Placement{Name: pod.Namespace + "/" + pod.Name, BoundTo: pod.Spec.NodeName, Obstacles: []string{}}
	blocks := func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !fleet.Tolerates(pod.Spec.Tolerations, t)
	}
	if n.Spec.Unschedulable && blocks(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		p.Obstacles = append(p.Obstacles, "the node is cordoned")
	}
	gates = slices.DeleteFunc(slices.Clone(gates), func(g nodeapi.Gate) bool { return g.Taint == nil })
	for _, t := range n.Spec.Taints {
		switch i := slices.IndexFunc(gates, func(g nodeapi.Gate) bool { return g.Taint.Key == t.Key }); {
		case !blocks(t), t.Key == corev1.TaintNodeUnschedulable && n.Spec.Unschedulable:
		case i >= 0:
			p.Obstacles = append(p.Obstacles, gateObstacle(gates[i]))
		case t.Key == n.JoinTaint():
			p.Obstacles = append(p.Obstacles, "no agent has lifted the join taint "+t.ToString())
		default:
			p.Obstacles = append(p.Obstacles, "it does not tolerate "+t.ToString()+", which belongs to no gate")
		}
	}
	for _, g := range gates {
		if n.TaintState(g) == fleet.WouldTaint && !g.SparesNode() && blocks(corev1.Taint{Key: g.Taint.Key, Value: g.Taint.Value, Effect: corev1.TaintEffect(g.Taint.Effect)}) {
			p.InEnforce = append(p.InEnforce, gateObstacle(g))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		if have, ok := n.Labels[key]; !ok || have != pod.Spec.NodeSelector[key] {
			p.Obstacles = append(p.Obstacles, fmt.Sprintf("it needs %s=%s, and %s", key, pod.Spec.NodeSelector[key], describeLabel(n.Node, key)))
		}
	}
	p.Obstacles = append(p.Obstacles, unmetAffinity(fleet.RequiredTerms(pod.Spec), n.Node)...)
	return p
}

func gateObstacle(g nodeapi.Gate) string {
	return fmt.Sprintf("gate %s is %s (%s), and it does not tolerate %s", g.Name, g.State, strings.Join(g.Causes, ", "), g.Taint)
}

func describeLabel(node *corev1.Node, label string) string {
	if value, ok := node.Labels[label]; ok {
		return fmt.Sprintf("the node has %q", value)
	}
	return "the node has no such label"
}

// unmetAffinity asks the scheduler's own matcher. Terms are alternatives, so one that is met is enough.
func unmetAffinity(terms []corev1.NodeSelectorTerm, node *corev1.Node) (unmet []string) {
	met := func(terms ...corev1.NodeSelectorTerm) bool {
		ok, _ := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: terms}).Match(node) // an invalid term matches nothing
		return ok
	}
	if len(terms) == 0 || met(terms...) {
		return nil
	}
	for i, term := range terms {
		needs := "it needs"
		if len(terms) > 1 {
			needs = fmt.Sprintf("its alternative %d of %d needs", i+1, len(terms))
		}
		for _, r := range term.MatchExpressions {
			if !met(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}}) {
				unmet = append(unmet, fmt.Sprintf("%s %s, and %s", needs, requirement(r), describeLabel(node, r.Key)))
			}
		}
		for _, r := range term.MatchFields {
			if !met(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{r}}) {
				unmet = append(unmet, needs+" "+requirement(r))
			}
		}
	}
	if len(unmet) == 0 {
		return []string{"its node affinity has only empty terms, which match no node"}
	}
	return unmet
}

func requirement(r corev1.NodeSelectorRequirement) string {
	return strings.TrimSpace(fmt.Sprint(r.Key, " ", r.Operator, " ", strings.Join(r.Values, ",")))
}

func (p *Placement) print(s *screen.Screen, node string) {
	switch {
	case len(p.Obstacles) == 0:
		s.Line("No gate, taint or label keeps pod %s off this node.", p.Name)
		if p.BoundTo == "" {
			s.Line(`  For resources, volumes and other pods, see the scheduler's Events in "kubectl describe pod".`)
		}
	case p.BoundTo == node:
		s.Line("Pod %s is on this node, but would not be placed here now:", p.Name)
	default:
		s.Line("Pod %s is kept off this node:", p.Name)
	}
	for _, obstacle := range p.Obstacles {
		s.Line("  - %s", obstacle)
	}
	for _, obstacle := range p.InEnforce {
		s.Line("  - in enforce mode: %s", obstacle)
	}
}
