package repair

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/pool"
)

// minAlike keeps a percentage of a small cluster from stopping at one fault, or at two by chance.
const minAlike = 3

// A survey is the fleet at one moment, as far as repairs are concerned.
type survey struct {
	config Config
	size   int
	// poolSizes is by each pool's selector.
	poolSizes map[string]int
	out       maintenance.Census
	// nodes are those that have a fault, a repair or a ticket. The oldest fault is first.
	nodes []nodeView
	// alike counts the nodes that have a fault now, or were repaired for it lately.
	alike map[cause]int
	// unmended counts the nodes that repairs have failed on, and that still wait for a person.
	unmended int
}

type cause struct{ probe, reason string }

// A nodeView is what the annotations of one Node say.
type nodeView struct {
	*corev1.Node
	fault   fault
	record  fleet.Maintenance
	repairs fleet.Repairs
}

func view(node *corev1.Node) nodeView {
	v := nodeView{Node: node, repairs: fleet.RepairsOf(node)}
	v.record, _ = fleet.MaintenanceOf(node)
	// Most nodes are well, and decoding their reports would be most of the work.
	if v.ready() == corev1.ConditionFalse {
		v.fault = faultOf(fleet.Read(node))
	}
	return v
}

func (v nodeView) ready() corev1.ConditionStatus {
	return fleet.Node{Node: v.Node}.Condition(nodeapi.ReadyCondition).Status
}

// isUnderRepair includes a node that is only planned.
func (v nodeView) isUnderRepair() bool {
	return v.record.InProgress() && v.record.Owner == owner && v.record.Failure == ""
}

func (v nodeView) matters() bool {
	return v.fault.need != needsNothing || v.isUnderRepair() || v.repairs.Ticket != nil
}

func (v nodeView) isSomeoneElses() bool { return v.record.InProgress() && v.record.Owner != owner }

func newSurvey(c Config, nodes []corev1.Node, now time.Time) *survey {
	s := &survey{config: c, size: len(nodes), poolSizes: map[string]int{}, out: maintenance.Census{}, alike: map[cause]int{}}
	for i := range nodes {
		v := view(&nodes[i])
		s.poolSizes[pool.Find(v.Labels, c.Pools.Label).Selector]++
		s.out.Add(v.Node)
		s.count(v, now.Add(-c.Remember))
		if v.matters() {
			s.nodes = append(s.nodes, v)
		}
	}
	slices.SortFunc(s.nodes, func(a, b nodeView) int {
		return cmp.Or(a.fault.since.Compare(b.fault.since), cmp.Compare(a.Name, b.Name))
	})
	return s
}

// count leaves out a node that a person has taken over. That is how a person ends a stop.
func (s *survey) count(v nodeView, since time.Time) {
	if v.isSomeoneElses() && v.record.IsOut() {
		return
	}
	causes := map[cause]bool{}
	if v.fault.need != needsNothing {
		causes[cause{v.fault.probe, v.fault.reason}] = true
	}
	for _, a := range v.repairs.Since(since) {
		causes[cause{a.Probe, a.Reason}] = true
	}
	for c := range causes {
		s.alike[c]++
	}
	if t := v.repairs.Ticket; t != nil && t.RepairFailed {
		s.unmended++
	}
}

// failsAlike returns "" unless so many nodes have this fault that its cause is unlikely to be in any of them.
func (s *survey) failsAlike(f fault) string {
	limit := s.config.Stop.Alike
	threshold := limit.Of(s.size)
	if limit.Percent {
		threshold = max(threshold, minAlike)
	}
	if s.alike[cause{f.probe, f.reason}] < threshold {
		return ""
	}
	return fmt.Sprintf("%d or more nodes fail alike (stop.alike)", threshold)
}

// keepsFailing returns "" unless repairs have failed on too many nodes.
func (s *survey) keepsFailing() string {
	if s.unmended < s.config.Stop.Failures {
		return ""
	}
	return fmt.Sprintf("repairs have failed on %d or more nodes that still wait for a person (stop.failures)", s.config.Stop.Failures)
}

// limits returns those that a node comes under.
func (s *survey) limits(node *corev1.Node) []maintenance.Limit {
	c, p := s.config, pool.Find(node.Labels, s.config.Pools.Label)
	inPool, _ := labels.Parse(p.Selector) // it is made of a Node's labels, and a key that Validate has checked
	return []maintenance.Limit{
		{Name: "maxUnavailable " + c.MaxUnavailable.String(), Selector: labels.Everything(), Max: c.MaxUnavailable.Of(s.size)},
		{Name: "pools.maxUnavailable " + c.Pools.MaxUnavailable.String(), Selector: inPool, Max: c.Pools.MaxUnavailable.OfPool(s.poolSizes[p.Selector])},
	}
}
