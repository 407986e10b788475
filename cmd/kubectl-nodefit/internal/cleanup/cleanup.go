// Package cleanup removes what nodefit leaves behind when it is uninstalled.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/words"
)

// workers is how many Nodes are cleaned at once.
const workers = 8

// Options choose what to clean.
type Options struct {
	Selector string
	// JoinTaint is the join taint's key, for Nodes where no agent has recorded it.
	JoinTaint string
}

// A Plan is everything that would be removed.
type Plan struct {
	Nodes  []Leftovers  `json:"nodes"`
	Leases []fleet.Slot `json:"leases"`
	// LeaderLeases are those of controllers that have no pod.
	LeaderLeases []LeaderLease `json:"leaderLeases,omitempty"`
	// DeviceRules are DeviceTaintRules.
	DeviceRules []DeviceRule `json:"deviceTaintRules,omitempty"`
	// Installed are the DaemonSets and pods that would put it all back.
	Installed []string `json:"installed,omitempty"`
	Notes     []string `json:"notes,omitempty"`

	options Options
}

// Find makes a Plan, and changes nothing.
func Find(ctx context.Context, c *cluster.Client, options Options) (*Plan, error) {
	agents, err := fleet.ListAgents(ctx, c, "")
	if err != nil {
		return nil, err
	}
	p := &Plan{Nodes: []Leftovers{}, Leases: []fleet.Slot{}, options: options}
	chosen := map[string]bool{}
	var maybeRunning, cordoned []string
	mayHaveRules := false
	_, err = c.EachNode(ctx, options.Selector, func(node *corev1.Node) {
		n := fleet.Read(node)
		chosen[n.Name] = true
		mayHaveRules = mayHaveRules || n.Summary != nil && n.Summary.Owns.DeviceTaints
		if l := leftovers(n, options.JoinTaint); !l.empty() {
			p.Nodes = append(p.Nodes, l)
		}
		// A dead node's pod stays until someone forces it out, and must not block the cleanup of the whole cluster.
		if reachable := n.Condition(corev1.NodeReady).Status != corev1.ConditionUnknown; agents.HasPodOn(n.Name) && reachable {
			p.Installed = append(p.Installed, "the agent's pod on "+n.Name)
		} else if agents.HasPodOn(n.Name) || agents.Problem(n, time.Now()) == nil {
			maybeRunning = append(maybeRunning, n.Name)
		}
		if m, inProgress := fleet.MaintenanceOf(node); inProgress && m.Cordoned {
			cordoned = append(cordoned, n.Name)
		}
	})
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 && options.Selector != "" {
		return nil, advice.NoMatch(options.Selector)
	}
	p.noteIfAny(maybeRunning, "An agent may still run on %s. If so, stop it first, or it will put its entries back.")
	p.noteIfAny(cordoned, `In maintenance, and left cordoned: %s. Run "kubectl uncordon" when the work is done.`)

	slots, err := fleet.ListSlots(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, slot := range slots {
		if options.Selector == "" || chosen[slot.Node] {
			p.Leases = append(p.Leases, slot)
		}
	}
	rules, err := listDeviceRules(ctx, c)
	if apierrors.IsForbidden(err) && !mayHaveRules {
		err = nil // the rights that were enough before a gate could taint devices still are
	}
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		if options.Selector == "" || chosen[rule.Node] {
			p.DeviceRules = append(p.DeviceRules, rule)
		}
	}
	if options.Selector != "" {
		return p, nil
	}
	if err := p.findController(ctx, c); err != nil {
		return nil, err
	}
	return p, p.findDaemonSets(ctx, c)
}

func (p *Plan) noteIfAny(nodes []string, format string) {
	if len(nodes) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf(format, words.Names(nodes, false)))
	}
}

func (p *Plan) findDaemonSets(ctx context.Context, c *cluster.Client) error {
	var names []string
	_, err := cluster.Each(ctx, c.AppsV1().DaemonSets("").List, metav1.ListOptions{LabelSelector: fleet.AgentSelector}, func(d *appsv1.DaemonSet) {
		names = append(names, "DaemonSet "+d.Namespace+"/"+d.Name)
	})
	if len(names) > 0 {
		p.Installed = names
	}
	return err
}

// Empty reports whether there is nothing to remove.
func (p *Plan) Empty() bool {
	return len(p.Nodes)+len(p.Leases)+len(p.LeaderLeases)+len(p.DeviceRules) == 0
}

// CheckUninstalled returns an error if nodefit is still installed.
func (p *Plan) CheckUninstalled() error {
	if len(p.Installed) == 0 {
		return nil
	}
	return fmt.Errorf("nodefit is still installed, and would put everything back: %s. Uninstall it first, and wait for its pods to go",
		words.Names(p.Installed, false))
}

// Print counts each Node's entries, or names them if wide is set.
func (p *Plan) Print(s *screen.Screen, wide bool) {
	if p.Empty() && len(p.Notes) == 0 {
		s.Line("Nothing of nodefit's is left.")
		return
	}
	cell := func(keys []string) string {
		if wide {
			return strings.Join(keys, ",")
		}
		return strconv.Itoa(len(keys))
	}
	table := [][]string{{"NODE", "TAINTS", "CONDITIONS", "ANNOTATIONS", "LABELS"}}
	for _, l := range p.Nodes {
		table = append(table, []string{l.Node, strings.Join(l.Taints, ","), cell(l.Conditions), cell(l.Annotations), cell(l.Labels)})
	}
	if len(p.Nodes) > 0 {
		s.Table(table)
	}
	for _, slot := range p.Leases {
		s.Line("Lease %s/%s", slot.Namespace, slot.Name)
	}
	for _, lease := range p.LeaderLeases {
		if wait := time.Until(lease.renewalDue).Round(time.Second); wait > 0 {
			s.Line("Lease %s, unless a controller renews it within %s", lease.String(), wait.String())
		} else {
			s.Line("Lease %s", lease.String())
		}
	}
	for _, rule := range p.DeviceRules {
		s.Line("DeviceTaintRule %s, for node %s", rule.Name, rule.Node)
	}
	for _, note := range p.Notes {
		s.Line("%s", note)
	}
}

// Describe says how much there is to remove.
func (p *Plan) Describe() string {
	text := "nodefit's entries on " + words.Count(len(p.Nodes), "node")
	if len(p.DeviceRules) > 0 {
		text += ", " + words.Count(len(p.DeviceRules), "DeviceTaintRule")
	}
	return text + ", and " + words.Count(len(p.Leases)+len(p.LeaderLeases), "Lease")
}

// Execute removes it all, and adds what is gone to removed. One Node's failure
// does not keep the others tainted, and a second run finds whatever is left.
func (p *Plan) Execute(ctx context.Context, c *cluster.Client, removed *Removed) error {
	var errs []error
	for _, rule := range p.DeviceRules {
		if err := rule.delete(ctx, c); err != nil {
			errs = append(errs, err)
		} else {
			removed.DeviceRules = append(removed.DeviceRules, rule.Name)
		}
	}
	var group errgroup.Group
	group.SetLimit(workers)
	cleaned := make([]bool, len(p.Nodes))
	for i, l := range p.Nodes {
		group.Go(func() error {
			if err := p.clean(ctx, c, l.Node); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("clean node %s: %w", l.Node, err)
			}
			cleaned[i] = true
			return nil
		})
	}
	errs = append(errs, group.Wait())
	for i, l := range p.Nodes {
		if cleaned[i] {
			removed.Nodes = append(removed.Nodes, l.Node)
		}
	}
	// A slot is freed only after its taint has gone.
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, slot := range p.Leases {
		err := c.CoordinationV1().Leases(slot.Namespace).Delete(ctx, slot.Name, *metav1.NewPreconditionDeleteOptions(string(slot.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("delete Lease %s/%s: %w", slot.Namespace, slot.Name, err))
		} else {
			removed.Leases = append(removed.Leases, slot.Namespace+"/"+slot.Name)
		}
	}
	for _, lease := range p.LeaderLeases {
		if err := lease.delete(ctx, c); err != nil {
			errs = append(errs, err)
		} else {
			removed.Leases = append(removed.Leases, lease.String())
		}
	}
	return errors.Join(errs...)
}

// clean removes the state annotation last, because it is the only record of what is ours.
func (p *Plan) clean(ctx context.Context, c *cluster.Client, name string) error {
	ours := func(node *corev1.Node) Leftovers { return leftovers(fleet.Read(node), p.options.JoinTaint) }
	if err := c.EditNodeStatus(ctx, name, func(node *corev1.Node) { ours(node).removeConditions(node) }); err != nil {
		return err
	}
	return c.EditNode(ctx, name, func(node *corev1.Node) { ours(node).removeTaintsAndMetadata(node) })
}
